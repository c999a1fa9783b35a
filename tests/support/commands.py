"""The command line, run inside the test's own process."""

import json

from click.testing import CliRunner

from policies.core.engine.review import Engine
from policies.core.systems import workload_of
from tests.support.offline import registry
from webhook.cli import podfit
from webhook.preview.manifests.inputs import Inputs
from webhook.preview.manifests.report import explain_all
from webhook.preview.trial import Trial


def run(*arguments, stdin=None, env=None):
    env = {"COLUMNS": "80", **(env or {})}
    return CliRunner().invoke(
        podfit, list(map(str, arguments)), input=stdin, env=env, catch_exceptions=False
    )


def explain(*objects, flags=()):
    return run("explain", "-", *flags, stdin="\n".join(map(json.dumps, objects)))


def report(*objects, flags=()):
    return json.loads(explain(*objects, flags=("-o", "json", *flags)).stdout)


def flat(text):
    """Without the line breaks of wrapping, and the padding of tables."""
    return " ".join(text.split())


def namespace(name="team", **labels):
    labels = {f"podfit.io/{key}": value for key, value in labels.items()}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def controller(pod, kind="Deployment", name="web", **spec):
    """A workload whose template is this pod."""
    labels = {"app": name, **pod["metadata"].get("labels", {})}
    metadata = {"labels": labels} | {k: v for k, v in pod["metadata"].items() if k == "annotations"}
    spec = {"template": {"metadata": metadata, "spec": pod["spec"]}, **spec}
    version = {"Job": "batch/v1", "CronJob": "batch/v1", "ReplicationController": "v1"}.get(kind)
    if version is None:
        spec["selector"] = {"matchLabels": {"app": name}}
    if kind == "CronJob":
        spec = {"schedule": "@daily", "jobTemplate": {"spec": spec}}
    return {
        "apiVersion": version or "apps/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    }


def autoscaler(name="web", percent=70, **spec):
    target = {"type": "Utilization", "averageUtilization": percent}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": name},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            "maxReplicas": 10,
            "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
            **spec,
        },
    }


def mutations(value):
    """The value with one part at a time replaced by something of the wrong type."""
    yield from (None, "x", 1, ["x"], [None], {"x": 1})
    if isinstance(value, dict):
        for key in value:
            yield from (value | {key: each} for each in mutations(value[key]))
    elif isinstance(value, list) and value:
        yield from ([each, *value[1:]] for each in mutations(value[0]))


def identities(directory, *objects):
    """The workload of each pod that `explain` puts through the engine."""
    path = directory / "input.json"
    path.write_text("\n".join(map(json.dumps, objects)))
    engine = Engine(registry())
    found = explain_all(Inputs([str(path)], None), engine, Trial(engine, None, ()), None)
    return [str(workload_of(each.before)) for each in found.explanations]
