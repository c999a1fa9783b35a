"""`explain --live`: completing the input with what a cluster has."""

from collections.abc import Iterator
from dataclasses import replace

from policies.core.engine.review import Engine
from policies.core.model.parsing import UnreadableError
from policies.core.model.pod import Json
from policies.core.model.selectors import read_selector
from policies.core.text import quoted
from webhook.cluster.api import Api
from webhook.cluster.reader import ClusterReader
from webhook.preview.installed import read_installed
from webhook.preview.manifests.explanation import Explanation
from webhook.preview.manifests.inputs import Inputs
from webhook.preview.manifests.templates import Template, pod_counts

_TEKTON_NAMESPACES = ("tekton-pipelines", "openshift-pipelines")


class Live:
    """Adds a cluster's objects to the input. One that is in both counts as if it were applied."""

    def __init__(
        self,
        kubeconfig: str | None,
        context: str | None,
        engine: Engine,
        inputs: Inputs,
        *,
        keep_config: bool,
    ) -> None:
        api = Api(kubeconfig, context)
        self.installed = read_installed(api, engine, keep_config=keep_config)
        self.cluster, self._inputs = ClusterReader(api), inputs
        inputs.namespace = inputs.namespace or api.namespace
        self._namespaces = sorted({each.namespace or inputs.namespace for each in inputs.makers})
        for theirs in self._objects():
            kind, name = theirs["kind"], theirs["metadata"]["name"]
            keys = ((kind, where, name) for where in (theirs["metadata"].get("namespace", ""), ""))
            ours = next(filter(None, map(inputs.surroundings.get, keys)), None)
            try:
                if not (ours and kind == "Node"):
                    inputs.add_surrounding(_applied(ours, theirs) if ours else theirs)
            except UnreadableError as error:
                inputs.errors.append(f"in the cluster, {kind} {quoted(name)}: {error}")
        inputs.objects.unknown.update(self.cluster.unknown)

    def _objects(self) -> Iterator[Json]:
        cluster, makers = self.cluster, self._inputs.makers
        yield from cluster.surroundings(self._namespaces)
        yield from cluster.items("RuntimeClass", "/apis/node.k8s.io/v1/runtimeclasses")
        for each in makers:
            if each.kind == "Pod" and each.controller and each.controller[0] == "TaskRun":
                where = each.namespace or self._inputs.namespace
                if task_run := cluster.get("tekton.dev/v1", "TaskRun", where, each.controller[1]):
                    yield task_run
        if any(each.role == "tekton" for each in makers):
            for where in _TEKTON_NAMESPACES:
                if defaults := cluster.get("v1", "ConfigMap", where, "config-defaults"):
                    yield defaults

    def with_running_pods(self, workload: Template) -> Template:
        """A manifest does not say how many pods it replaces, though a quota counts them already."""
        given = workload.given
        if given.manifest.get("status") or given.role != "workload" or given.kind == "CronJob":
            return workload
        version, name = given.manifest.get("apiVersion", "v1"), given.metadata.get("name") or ""
        if (deployed := self.cluster.get(version, given.kind, given.namespace, name)) is None:
            return workload
        replicas, running = pod_counts(given.kind, deployed["spec"], deployed.get("status") or {})
        replicas = replicas if workload.replicas is None else workload.replicas
        return replace(workload, replicas=replicas, running=running)

    def why_not_enforced(self, explanation: Explanation, engine: Engine) -> Iterator[str]:
        """`explain` assumes that every namespace is enforced, and must say where that is untrue."""
        namespace, pod = explanation.workload.given.namespace, explanation.before
        if not explanation.changed or namespace not in self._inputs.objects.labels:
            return
        actual = replace(explanation.surroundings, labels=self._inputs.objects.labels[namespace])
        mode = engine.review({"metadata": pod.metadata, "spec": pod.spec}, actual).mode
        selector = read_selector(self.installed.namespace_selector)
        if not selector.matches(actual.labels):
            mode = "off"
        if not selector.matches(explanation.surroundings.labels):
            yield f"this would not happen: the webhook leaves the namespace {namespace} out"
        elif mode != "enforce":
            yield f"this happens only in enforce mode, and the mode for these pods is {mode}"

    def warnings(self) -> Iterator[str]:
        if self.installed.absent:
            yield "podfit is not installed in this cluster, so nothing changes until it is"
        if self.installed.doubt:
            yield self.installed.doubt
        yield from self.cluster.warnings()
        for namespace in self._namespaces if "namespaces" not in self.cluster.forbidden else ():
            if namespace not in self._inputs.objects.labels:
                yield f"the cluster has no namespace {namespace}, so it counts as having no labels"


def _applied(ours: Json, theirs: Json) -> Json:
    labels = (theirs["metadata"].get("labels") or {}) | (ours["metadata"].get("labels") or {})
    # A quota's limits in the status are about to be replaced by the new ones. Its use stays.
    status = {key: value for key, value in (theirs.get("status") or {}).items() if key != "hard"}
    return {"status": status, **ours, "metadata": theirs["metadata"] | {"labels": labels}}
