"""Finding the rules that match a pod, in a time that hardly depends on how many there are.

Each fact about a pod, such as its namespace or an image, rules some rules out. Facts repeat from
pod to pod, so what each rules out is remembered, as a bit mask over the rules.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from policies.core.model.pod import Pod
from policies.core.settings.rules import Rule
from policies.core.systems import names_of

NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"
_FACTS_REMEMBERED = 8192
# No valid name is longer. A pod is validated only after podfit, and must not fill its memory.
_LONGEST_FACT = 1024


class Matches(NamedTuple):
    """In the order of the config file."""

    of_pod: tuple[Rule, ...] = ()
    # For each container that a container rule matches, its rules and the pod's together.
    by_container: Mapping[str, tuple[Rule, ...]] = {}


class RuleIndex:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        # Compiled now, so that no pod waits for it.
        self._patterns = [rule.patterns for rule in rules]
        self._all = (1 << len(rules)) - 1
        self._for_containers = _mask(rule.is_for_containers for rule in rules)
        # By key of `match`, the rules that have it.
        keys = {key for rule in rules for key in rule.match}
        self._having = {key: _mask(key in rule.match for rule in rules) for key in keys}
        # Labels that no selector names, such as a template hash, would defeat the cache.
        self._label_keys = frozenset(
            each["key"]
            for rule in rules
            for selector in rule.selectors.values()
            for each in selector.requirements
        )
        self._by_text = lru_cache(_FACTS_REMEMBERED)(self._accepting_text)
        self._by_labels = lru_cache(_FACTS_REMEMBERED)(self._accepting_labels)

    def matches(self, pod: Pod, namespace: str, namespace_labels: Mapping[str, str]) -> Matches:
        if not self._rules:
            return Matches()
        mask = self._for_any("namespaces", self._all, [namespace])
        labels = {**namespace_labels, NAMESPACE_NAME_LABEL: namespace}
        mask = self._for_labels("namespaceSelector", mask, labels)
        mask = self._for_labels("podSelector", mask, pod.labels)
        mask = self._for_any("owners", mask, _owners(pod))
        mask = self._for_any("resources", mask, requested_resources(pod))
        of_pod, by_container = mask & ~self._for_containers, {}
        for container in pod.containers if mask != of_pod else ():
            own = self._for_any("containers", mask, [container.name])
            own = self._for_any("images", own, [str(container.spec.get("image") or "")])
            if own != of_pod:
                by_container[container.name] = self._named_by(own)
        return Matches(self._named_by(of_pod), by_container)

    def _for_any(self, key: str, mask: int, texts: Iterable[str]) -> int:
        """The rules of `mask` that lack this key, or match one of the texts by it."""
        having = self._having.get(key, 0)
        accepting = ~having
        for text in texts if mask & having else ():
            accepting |= self._by_text(key, text[:_LONGEST_FACT])
        return mask & accepting

    def _for_labels(self, key: str, mask: int, labels: Mapping[str, str]) -> int:
        if not mask & (having := self._having.get(key, 0)):
            return mask
        named = tuple((k, v[:_LONGEST_FACT]) for k, v in labels.items() if k in self._label_keys)
        return mask & (~having | self._by_labels(key, named))

    def _accepting_text(self, key: str, text: str) -> int:
        having = _members(self._having[key])
        return sum(1 << index for index in having if self._patterns[index][key].match(text))

    def _accepting_labels(self, key: str, named: tuple[tuple[str, str], ...]) -> int:
        labels = dict(named)
        return sum(
            1 << index
            for index in _members(self._having[key])
            if self._rules[index].selectors[key].matches(labels)
        )

    def _named_by(self, mask: int) -> tuple[Rule, ...]:
        return tuple(self._rules[index] for index in _members(mask))


def requested_resources(pod: Pod) -> Iterator[str]:
    for holder in pod.by_name.values():
        yield from (resource for resource, amount in holder.requests.items() if amount)


def _owners(pod: Pod) -> Iterator[str]:
    for owner in names_of(pod):
        yield f"{owner.kind.lower()}/{owner.name}"


def _mask(flags: Iterable[bool]) -> int:
    return sum(1 << index for index, flag in enumerate(flags) if flag)


def _members(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
