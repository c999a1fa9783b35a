"""Kinds that answer look-ups. Of one that it cannot list, podfit assumes the worst.

A row in OPTIONAL_KINDS makes the webhook watch a kind, and `explain` take it from its input.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, cast

from policies.core.model.autoscalers import (
    AUTOSCALERS,
    HPA,
    SCALED_OBJECT,
    VPA,
    Autoscaler,
    read_autoscaler,
    unknown_autoscalers,
)
from policies.core.model.lookups import Key, Providers
from policies.core.model.pod import Json
from policies.core.model.pod_sets import POD_SET_KINDS, POD_SETS, PodSet, read_pod_set
from policies.core.model.workload import Workload
from policies.right_size import stored
from policies.right_size.learned import read_learned
from webhook.cluster.histories import ALL_HISTORIES, HistoryIndex, unknown_history

T = TypeVar("T")


class Index(Protocol):
    """The values of one kind, arranged for look-ups. One thread writes."""

    def update(self, namespace: str, name: str, old: Any, new: Any, /) -> None: ...

    def find(self, namespace: str, key: Key[Any]) -> Sequence[Any]: ...


class OptionalKind(NamedTuple):
    kind: str
    # The collection across all namespaces. The chart's role must allow `list` and `watch`.
    path: str
    # Keeps what podfit uses of an object, or returns None if that is nothing.
    read: Callable[[Json], Any]
    # The `Key.kind` that it answers.
    lookup: str
    new_index: Callable[[], Index]
    # Answers in place of the index while it is not known which objects exist.
    assume: Callable[[Key[Any]], Sequence[Any]]


class _KeyedIndex(Generic[T]):
    """Files each value under the names of the look-ups that find it."""

    def __init__(self, keys_of: Callable[[T], Sequence[str]]) -> None:
        self._keys_of = keys_of
        self._found: dict[tuple[str, str], tuple[T, ...]] = {}

    def update(self, namespace: str, _name: str, old: T | None, new: T | None) -> None:
        # The new value goes in first, so that a reader never finds neither.
        for key in self._places(namespace, new):
            self._found[key] = (*self._found.get(key, ()), cast("T", new))
        for key in self._places(namespace, old):
            rest = list(self._found[key])
            rest.remove(cast("T", old))
            if rest:
                self._found[key] = tuple(rest)
            else:
                del self._found[key]

    def _places(self, namespace: str, value: T | None) -> list[tuple[str, str]]:
        return [] if value is None else [(namespace, key) for key in self._keys_of(value)]

    def find(self, namespace: str, key: Key[Any]) -> Sequence[T]:
        # In a manifest, an object with no namespace is in every namespace.
        shared = self._found.get(("", key.name), ()) if namespace else ()
        return shared + self._found.get((namespace, key.name), ())


def _autoscalers(kind: str, group: str) -> OptionalKind:
    return OptionalKind(
        kind,
        f"/apis/{group}/{kind.lower()}s",
        partial(read_autoscaler, kind=kind),
        AUTOSCALERS,
        lambda: _KeyedIndex[Autoscaler](lambda each: each.keys),
        partial(unknown_autoscalers, kind),
    )


def _pod_sets(kind: str) -> OptionalKind:
    return OptionalKind(
        kind,
        f"/apis/apps/v1/{kind.lower()}s",
        partial(read_pod_set, kind=kind),
        POD_SETS,
        lambda: _KeyedIndex[PodSet](lambda each: each.keys),
        lambda _key: [PodSet(Workload(kind, ""), is_known=False)],
    )


HPAS = _autoscalers(HPA, "autoscaling/v2")
OPTIONAL_KINDS: Sequence[OptionalKind] = (
    HPAS,
    _autoscalers(VPA, "autoscaling.k8s.io/v1"),
    *map(_pod_sets, POD_SET_KINDS),
    OptionalKind(
        stored.KIND, ALL_HISTORIES, read_learned, stored.KIND, HistoryIndex, unknown_history
    ),
)
# In a cluster, KEDA makes an HPA for each ScaledObject. Among manifests there is no such HPA yet.
MANIFEST_KINDS = (*OPTIONAL_KINDS, _autoscalers(SCALED_OBJECT, "keda.sh/v1alpha1"))


def providers_of(indexes: Mapping[str, Index], is_known: Callable[[str], bool]) -> Providers:
    """From indexes by kind. Each answers with a tuple of the values that match, if any."""
    kinds = [each for each in MANIFEST_KINDS if each.kind in indexes]

    def provide(own: Sequence[OptionalKind], namespace: str, key: Key[Any]) -> tuple[Any, ...]:
        found: tuple[Any, ...] = ()
        for kind, _, _, _, _, assume in own:
            found += tuple(indexes[kind].find(namespace, key) if is_known(kind) else assume(key))
        return found

    return {
        lookup: partial(provide, [each for each in kinds if each.lookup == lookup])
        for lookup in {each.lookup for each in kinds}
    }
