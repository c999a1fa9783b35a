"""Whether something learns, wherever right-size is asked for."""

from collections.abc import Iterator, Mapping, Sequence

from policies.core.engine.review import Engine
from policies.core.model.pod import Json
from policies.core.settings.rules import Rule
from policies.core.text import shortened
from policies.right_size import RightSize
from webhook.check.findings import Finding
from webhook.cluster.api import Api, Object

_TURN_ON = "Set the chart's value controller.learn.enabled."
_AT_RISK = "Existing histories still size pods, and nothing notices if that does harm."


def check_learning(
    api: Api, namespace: str, engine: Engine, labels: Mapping[str, Json]
) -> Iterator[Finding]:
    """`namespace` is podfit's own, and `labels` are those of each one that it acts on."""
    askers = [f"namespace {name}" for name in labels if _asks(engine, name, labels[name])]
    askers += [f"rule {rule.name}" for rule in engine.config.rules if _turns_on(rule)]
    if not askers:
        return
    asked = f"{RightSize.name} is asked for by {shortened(', '.join(askers), 200)}"
    deployments = api.get(f"/apis/apps/v1/namespaces/{namespace}/deployments")["items"] or ()
    learner = next(filter(_learns, deployments), None)
    is_off = RightSize.name in engine.config.unavailable
    if is_off and learner:
        advice = "Take it out of the chart's value unavailable."
        yield Finding("FAIL", f"{asked}, but it is unavailable.", advice)
    elif is_off:
        yield Finding("FAIL", f"{asked}, but nothing learns, so it is off.", _TURN_ON)
    elif learner:
        yield _check_learner(namespace, learner)
    else:
        text = f"{asked}, but no Deployment in {namespace} runs `podfit controller --learn`."
        yield Finding("warn", text, f"{_AT_RISK} {_TURN_ON}")


def _asks(engine: Engine, namespace: str, labels: Json) -> bool:
    selection = engine.selection(labels, namespace=namespace)
    refused = (each.policy for each in selection.problems if each.unavailable)
    return RightSize.name in (*refused, *(each.name for each in selection.policies))


def _turns_on(rule: Rule) -> bool:
    has_settings = any(key.startswith(f"{RightSize.name}.") for key in rule.settings)
    return rule.settings.get(RightSize.name, str(has_settings)).lower() == "true"


def _learns(deployment: Object) -> bool:
    containers: Sequence[Object] = deployment["spec"]["template"]["spec"]["containers"]
    return any("--learn" in each.get("args", ()) for each in containers)


def _check_learner(namespace: str, deployment: Object) -> Finding:
    name = deployment["metadata"]["name"]
    if deployment["status"].get("readyReplicas"):
        return Finding("ok", f"Deployment {namespace}/{name}, which learns, has a ready replica.")
    return Finding(
        "FAIL",
        f"Deployment {namespace}/{name} has no ready replica, so nothing learns.",
        f"{_AT_RISK} See why it is down:",
        f"kubectl -n {namespace} describe deployment {name}",
    )
