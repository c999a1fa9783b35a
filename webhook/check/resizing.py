"""Whether the cluster can resize running pods, if the controller is to do that."""

from collections.abc import Iterator
from http import HTTPStatus

from policies.core.apiserver.resizing import RESIZE_SINCE
from policies.core.model.nodes import read_node
from policies.core.text import counted
from webhook.check.findings import Finding
from webhook.cluster.api import Api, ApiError, server_version
from webhook.cluster.reader import read_all
from webhook.config.installation import Service

_NEEDED = "{}.{}".format(*RESIZE_SINCE)


def check_resizing(api: Api, service: Service) -> Iterator[Finding]:
    """Raises ApiError."""
    flags: list[str] = []
    try:
        path = f"/apis/apps/v1/namespaces/{service.namespace}/deployments"
        for each in read_all(api, path):
            if each["metadata"]["name"] == f"{service.name}-controller":
                flags = each["spec"]["template"]["spec"]["containers"][0].get("args") or []
        if "--resize" in flags:
            yield _finding(api, flags)
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        if flags:
            yield Finding("skip", "You may not list the nodes, to see if they can resize pods.")


def _finding(api: Api, flags: list[str]) -> Finding:
    if server_version(api) < RESIZE_SINCE:
        text = f"Before Kubernetes {_NEEDED}, running pods cannot be resized."
        return Finding("FAIL", text, "Upgrade the cluster, or unset controller.resize.enabled.")
    has_prometheus = any(each.startswith("--prometheus=") for each in flags)
    if not has_prometheus and not _serves_metrics(api):
        return Finding(
            "warn",
            "metrics.k8s.io does not answer, so no running pod is lowered, or raised by its use.",
            "Install metrics-server, or set controller.prometheus.url.",
        )
    versions = (read_node(each).kubelet_version for each in read_all(api, "/api/v1/nodes"))
    if old := sum(each is not None and each < RESIZE_SINCE for each in versions):
        text = f"On {counted(old, 'node')} the kubelet is older than {_NEEDED}, and cannot resize."
        return Finding("warn", text, "Pods there keep their sizes until they are replaced.")
    dry_run = ", but the job only logs" if "--resize-dry-run" in flags else ""
    return Finding("ok", f"The cluster can resize running pods{dry_run}.")


def _serves_metrics(api: Api) -> bool:
    try:
        return api.find("/apis/metrics.k8s.io/v1beta1") is not None
    except ApiError as error:
        if error.status != HTTPStatus.SERVICE_UNAVAILABLE:
            raise
        return False
