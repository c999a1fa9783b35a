"""Deployments and StatefulSets, trimmed to what tells whose pods an autoscaler reaches."""

import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from policies.core.model.lookups import Key
from policies.core.model.pod import Json
from policies.core.model.selectors import Selector
from policies.core.model.workload import Workload

POD_SETS = "PodSets"
POD_SET_KINDS = ("Deployment", "StatefulSet")


class PodSet(NamedTuple):
    workload: Workload
    # The labels of its pods, and the two parts of its selector.
    labels: Mapping[str, str] = {}
    match_labels: Mapping[str, str] = {}
    match_expressions: tuple[Json, ...] = ()
    owners: tuple[Workload, ...] = ()
    # False for the stand-in for a kind that could not be listed.
    is_known: bool = True

    def selects(self, labels: Mapping[str, str]) -> bool:
        """The API server refuses an empty selector, so one that is left out selects nothing."""
        return (
            self.match_labels.items() <= labels.items()
            and bool(self.match_labels or self.match_expressions)
            and Selector(self.match_expressions).matches(labels)
        )


ALL_POD_SETS: Key[Sequence[PodSet]] = Key(POD_SETS, "*")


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
