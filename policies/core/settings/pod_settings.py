"""The settings of one pod: its mode, its exempt containers and each container's policies."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple

from policies.core.model.pod import Pod
from policies.core.model.workload import Workload
from policies.core.plugin.policy import Policy
from policies.core.settings.config import Config
from policies.core.settings.matching import (
    NAMESPACE_NAME_LABEL,
    Matches,
    RuleIndex,
    requested_resources,
)
from policies.core.settings.pod_wide import PodWideSettings
from policies.core.settings.registry import MODE, SKIP_CONTAINERS, Registry
from policies.core.settings.rules import Rule
from policies.core.settings.selection import PREFIX, Mode, Problem, Selection, own_entries, select
from policies.core.systems import GROUP_ANNOTATION, workload_of

_SELECTIONS_REMEMBERED = 1024
_NAMED_IN_SKIP_CONTAINERS = f"{PREFIX}{SKIP_CONTAINERS} names the container"


class Configured(NamedTuple):
    """A policy with its settings, and the names of the rules that these come from."""

    policy: Policy
    rules: tuple[str, ...]
    # The containers that these settings are for, or None for all.
    containers: frozenset[str] | None = None


class PodSettings(NamedTuple):
    mode: Mode
    pod_wide: PodWideSettings
    problems: Sequence[Problem]
    # In the order in which they run. Rules can configure one policy in several ways.
    policies: Sequence[Sequence[Configured]] = ()
    # By container, why it is exempt.
    skipped: Mapping[str, str] = {}
    # The names in the pod's own `skip-containers` annotation.
    opted_out: frozenset[str] = frozenset()
    # If rules skip the whole pod, the reason to give.
    left_alone: str | None = None
    # The names of the rules that match.
    rules: Sequence[str] = ()
    # Whether the namespace enforces, but not yet for this workload.
    awaits_roll_out: bool = False
    # Whether a rule matches the pod by `owners`.
    names_owner: bool = False


class Resolver:
    """Resolves settings, and remembers the result for pods that override nothing."""

    def __init__(self, registry: Registry, config: Config) -> None:
        self._registry = registry
        self._config = config
        self._index = RuleIndex(config.rules)
        self._grouping = RuleIndex([rule for rule in config.rules if rule.group_by])
        self._remembered = lru_cache(_SELECTIONS_REMEMBERED)(
            lambda labels, rules, asked: select(registry, config, dict(labels), {}, rules, asked)
        )

    def without_rules(
        self, labels: Mapping[str, str], annotations: Mapping[str, str], namespace: str
    ) -> Selection:
        own_labels = self._own_labels(labels, namespace)
        return self._select(own_labels, self._overrides(annotations), (), frozenset())

    def grouped(self, pod: Pod, labels: Mapping[str, str], namespace: str) -> Pod:
        """With the group that the last fitting rule gives it, whatever group it came with."""
        if GROUP_ANNOTATION in pod.annotations:
            others = {k: text for k, text in pod.annotations.items() if k != GROUP_ANNOTATION}
            pod = replace(pod, annotations=MappingProxyType(others))
        for rule in reversed(self._grouping.matches(pod, namespace, labels).of_pod):
            if values := rule.group_by and rule.group_by.values_of(pod):
                group = Workload("Group", f"{rule.name}/{values}").shortened().name
                annotations = {**pod.annotations, GROUP_ANNOTATION: group}
                return replace(pod, annotations=MappingProxyType(annotations))
        return pod

    def for_pod(self, pod: Pod, labels: Mapping[str, str], namespace: str) -> PodSettings:
        own_labels, overrides = (
            self._own_labels(labels, namespace),
            self._overrides(pod.annotations),
        )
        matches = self._index.matches(pod, namespace, labels)
        asked_for = frozenset(
            filter(None, map(self._registry.by_resource.get, requested_resources(pod)))
        )
        whole = self._select(own_labels, overrides, matches.of_pod, asked_for)
        if whole.mode == "off":
            return PodSettings("off", whole.pod_wide, whole.problems)
        selections = {
            rules: self._select(own_labels, overrides, rules, asked_for)
            for rules in dict.fromkeys(matches.by_container.values())
        }
        by_container = {name: selections[rules] for name, rules in matches.by_container.items()}
        deciding = _deciding_rules(pod, matches)
        skipping = {name: rule.name for name, rule in deciding.items() if rule.skip}
        named = sorted((whole.skipped - deciding.keys()) | whole.opted_out)
        left_alone = None
        if len(skipping) == len(pod.containers):
            names = ", ".join(dict.fromkeys(skipping.values()))
            left_alone = f"the pod is left as written (rule {names})"
        percent = whole.pod_wide.enforce_percent
        waits = whole.mode == "enforce" and percent < 100 and _rank(pod, namespace) >= percent
        return PodSettings(
            mode="audit" if waits else whole.mode,
            pod_wide=whole.pod_wide,
            problems=[*dict.fromkeys(p for s in (whole, *selections.values()) for p in s.problems)],
            policies=() if left_alone else list(self._configured(pod, whole, by_container)),
            skipped=dict.fromkeys(named, _NAMED_IN_SKIP_CONTAINERS)
            | {name: f"the container is skipped (rule {rule})" for name, rule in skipping.items()},
            opted_out=whole.opted_out,
            left_alone=left_alone,
            rules=[
                *dict.fromkeys(r.name for rules in (matches.of_pod, *selections) for r in rules)
            ],
            awaits_roll_out=waits,
            names_owner=any(
                "owners" in rule.match for rules in (matches.of_pod, *selections) for rule in rules
            ),
        )

    def _own_labels(self, labels: Mapping[str, str], namespace: str) -> dict[str, str]:
        own = own_entries(labels)
        if (namespace or labels.get(NAMESPACE_NAME_LABEL)) != "kube-system":
            own.setdefault(MODE, self._config.default_mode)
        return own

    def _overrides(self, annotations: Mapping[str, str]) -> dict[str, str]:
        describing = self._registry.annotations
        return {k: text for k, text in own_entries(annotations).items() if k not in describing}

    def _select(
        self,
        labels: Mapping[str, str],
        overrides: Mapping[str, str],
        rules: tuple[Rule, ...],
        asked_for: frozenset[str],
    ) -> Selection:
        rules = tuple(rule for rule in rules if rule.settings)
        if overrides:
            return select(self._registry, self._config, labels, overrides, rules, asked_for)
        return self._remembered(tuple(labels.items()), rules, asked_for)

    def _configured(
        self, pod: Pod, whole: Selection, by_container: Mapping[str, Selection]
    ) -> Iterator[list[Configured]]:
        if all(selection is whole for selection in by_container.values()):
            yield from ([Configured(p, whole.rules_behind[p.name])] for p in whole.policies)
            return
        selections = {each.name: by_container.get(each.name, whole) for each in pod.containers}
        for name in self._registry.policies:
            if variants := _variants(name, selections):
                yield variants


def _variants(policy_name: str, selections: Mapping[str, Selection]) -> list[Configured]:
    """Containers for which the same rules set this policy share its settings."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for container, selection in selections.items():
        groups.setdefault(selection.rules_behind[policy_name], []).append(container)
    return [
        Configured(policy, rules, frozenset(containers) if len(groups) > 1 else None)
        for rules, containers in sorted(groups.items())
        for policy in selections[containers[0]].policies
        if policy.name == policy_name
    ]


def _deciding_rules(pod: Pod, matches: Matches) -> dict[str, Rule]:
    """By container, the last rule that says whether to skip it."""
    return {
        container.name: rule
        for container in (pod.containers if matches.of_pod or matches.by_container else ())
        for rule in matches.by_container.get(container.name, matches.of_pod)
        if rule.skip is not None
    }


def _rank(pod: Pod, namespace: str) -> Fraction:
    """A workload's fixed place from 0 up to 100. Changing this would reshuffle every roll-out."""
    digest = hashlib.sha256(f"{namespace}/{workload_of(pod)}".encode()).digest()
    return Fraction(int.from_bytes(digest[:4]) * 100, 2**32)
