"""For a policy's own tests: run it on a manifest, behind the real guard, with no cluster."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from policies.core.apiserver.defaulting import with_limit_range_defaults, with_pod_level_defaults
from policies.core.apiserver.limit_ranges import read_limit_range
from policies.core.apiserver.quotas import read_quota
from policies.core.apiserver.surroundings import Surroundings, read_priority_class
from policies.core.engine.review import Engine
from policies.core.model.autoscalers import AUTOSCALERS, read_autoscaler
from policies.core.model.nodes import Nodes, read_node
from policies.core.model.parsing import read_pod
from policies.core.model.quantity import format_quantity
from policies.core.plugin.policy import Policy
from policies.core.settings.registry import MODE, Registry, validate_policy
from policies.core.settings.selection import PREFIX
from policies.core.systems.tekton import TASK_RUN

__all__ = ["Result", "run_policy"]


@dataclass(frozen=True)
class Result:
    # By container, then by resource: `result.limits["app"]["cpu"] == "500m"`.
    requests: dict[str, dict[str, str]]
    limits: dict[str, dict[str, str]]
    # The reason for each change that was withheld.
    withheld: list[str]
    # The reason for each change that was made: `result.reasons["app"]["limits.cpu"]`.
    reasons: dict[str, dict[str, str]]


def run_policy(
    policy: type[Policy],
    pod: Mapping[str, Any],
    settings: Mapping[str, str] | None = None,
    objects: Iterable[Mapping[str, Any]] = (),
) -> Result:
    """Size `pod` with this policy alone. What the policy raises is raised here.

    `settings` are spelt as in labels, without the policy's name: `{"cpu-min": "250m"}`.
    `objects` are manifests of LimitRanges, ResourceQuotas, Nodes, PriorityClasses, TaskRuns and
    autoscalers.
    """
    labels = {f"{policy.name}.{key}": text for key, text in (settings or {}).items()}
    around = _surroundings({MODE: "enforce", policy.name: "true", **labels}, list(objects))
    received = with_pod_level_defaults(read_pod(dict(pod)))
    received = with_limit_range_defaults(received, around.limit_ranges)
    outcome = Engine(Registry([validate_policy(policy)])).review_pod(received, around)
    for problem in outcome.problems:
        if problem.policy == policy.name:
            raise ValueError(problem.message)
    for error, traceback in outcome.failures.values():
        # Not `add_note`, which a frozen dataclass refuses.
        vars(error).setdefault("__notes__", []).append("".join(traceback.format()))
        raise error
    reasons: dict[str, dict[str, str]] = {}
    for change in outcome.record.changes:
        reasons.setdefault(change.field.container, {})[change.field.path] = change.why
    return Result(
        {each.name: _spelt(each.requests) for each in outcome.sized.containers},
        {each.name: _spelt(each.limits) for each in outcome.sized.containers},
        [each.why for each in outcome.record.withheld],
        reasons,
    )


def _surroundings(labels: Mapping[str, str], objects: list[Mapping[str, Any]]) -> Surroundings:
    def of_kind(kind: str) -> list[Mapping[str, Any]]:
        return [each for each in objects if each["kind"] == kind]

    classes = map(read_priority_class, of_kind("PriorityClass"))
    autoscalers = list(filter(None, map(read_autoscaler, objects)))
    task_runs = {each["metadata"]["name"]: each for each in of_kind(TASK_RUN)}
    return Surroundings(
        labels={PREFIX + key: text for key, text in labels.items()},
        limit_ranges=[read_limit_range(each) for each in of_kind("LimitRange")],
        quotas=[read_quota(each) for each in of_kind("ResourceQuota")],
        nodes=Nodes(map(read_node, of_kind("Node"))),
        priority_classes={each.priority.class_name: each for each in classes},
        providers={
            TASK_RUN: lambda _namespace, key: task_runs.get(key.name),
            AUTOSCALERS: lambda _namespace, key: [a for a in autoscalers if key.name in a.keys],
        },
    )


def _spelt(amounts: Mapping[str, int]) -> dict[str, str]:
    return {resource: format_quantity(amount, resource) for resource, amount in amounts.items()}
