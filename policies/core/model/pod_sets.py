"""Deployments and StatefulSets, trimmed to what tells whose pods an autoscaler reaches."""

import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from policies.core.model.lookups import Key, Providers
from policies.core.model.pod import Json
from policies.core.model.selectors import Selector
from policies.core.model.workload import Workload

POD_SETS = "PodSets"
POD_SET_KINDS = ("Deployment", "StatefulSet")
_EVERY = "*"


class PodSet(NamedTuple):
    workload: Workload
    # The labels of its pods, and the two parts of its selector.
    labels: Mapping[str, str] = {}
    match_labels: Mapping[str, str] = {}
    match_expressions: tuple[Json, ...] = ()
    owners: tuple[Workload, ...] = ()
    # False for the stand-in for a kind that could not be listed.
    is_known: bool = True

    @property
    def keys(self) -> list[str]:
        """The names of the look-ups that find it, so that no pod costs a search of them all."""
        by_selector = _selecting(min(self.match_labels.items(), default=None))
        by_label = map(_labelled, self.labels.items())
        return [_EVERY, str(self.workload), by_selector, *by_label]

    def selects(self, labels: Mapping[str, str]) -> bool:
        """The API server refuses an empty selector, so one that is left out selects nothing."""
        return (
            self.match_labels.items() <= labels.items()
            and bool(self.match_labels or self.match_expressions)
            and Selector(self.match_expressions).matches(labels)
        )


class PodSets:
    """Those of one namespace."""

    def __init__(self, namespace: str, providers: Providers) -> None:
        self._namespace, self._provide = namespace, providers.get(POD_SETS)

    def of(self, owner: Workload) -> list[PodSet]:
        return [each for each in self._find(str(owner)) if each.is_known]

    def unlisted_kinds(self) -> list[str]:
        """Nothing is filed under the empty name, but a stand-in answers every look-up."""
        return [each.workload.kind for each in self._find("") if not each.is_known]

    def selecting(self, labels: Mapping[str, str]) -> list[PodSet]:
        """Those whose selector matches a pod with these labels."""
        names = map(_selecting, (None, *labels.items()))
        return [each for name in names for each in self._find(name) if each.selects(labels)]

    def selected_by(self, own: PodSet) -> list[PodSet]:
        """Those whose pods its selector matches."""
        names = [*map(_labelled, own.match_labels.items())] or [_EVERY]
        return [each for each in min(map(self._find, names), key=len) if own.selects(each.labels)]

    def _find(self, name: str) -> Sequence[PodSet]:
        return self._provide(self._namespace, Key(POD_SETS, name)) if self._provide else ()


def _labelled(label: tuple[str, str]) -> str:
    return "{}={}".format(*label)


def _selecting(label: tuple[str, str] | None) -> str:
    """A selector is filed under one of its labels. None is for one that has only expressions."""
    return f"selects {_labelled(label)}" if label else "selects"


def read_pod_set(manifest: Json, kind: str) -> PodSet:
    metadata, spec = manifest["metadata"], manifest.get("spec") or {}
    selector = spec.get("selector") or {}
    return PodSet(
        Workload(kind, metadata["name"]),
        _interned(((spec.get("template") or {}).get("metadata") or {}).get("labels")),
        _interned(selector.get("matchLabels")),
        tuple(map(_requirement, selector.get("matchExpressions") or ())),
        tuple(Workload(o["kind"], o["name"]) for o in metadata.get("ownerReferences") or ()),
    )


def _interned(labels: Json | None) -> dict[str, str]:
    # Thousands of workloads repeat the same few keys and values.
    return {sys.intern(str(key)): sys.intern(str(text)) for key, text in (labels or {}).items()}


def _requirement(written: Json) -> Json:
    values = [str(each) for each in written.get("values") or ()]
    return {"key": str(written["key"]), "operator": written["operator"], "values": values}
