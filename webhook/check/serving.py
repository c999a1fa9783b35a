"""What stands behind the webhook configuration: the Service, its endpoints and the Deployment."""

from collections.abc import Iterator

from policies.core.text import counted
from webhook.check.certificates import check_certificate
from webhook.check.cluster import check_optional_kinds
from webhook.check.findings import Finding
from webhook.cluster.api import Api, Object
from webhook.config.installation import Service
from webhook.tls.source import OPEN_PATH

REINSTALL = "Install or upgrade the chart again to put it right."


def check_serving(api: Api, service: Service, client_config: Object) -> Iterator[Finding]:
    if not (spec := (api.find(service.path("services")) or {}).get("spec")):
        yield Finding("FAIL", f"Service {service} does not exist.", REINSTALL)
        return
    if all(each["port"] != service.port for each in spec.get("ports") or ()):
        yield Finding("FAIL", f"Service {service} has no port {service.port}.", REINSTALL)
    if client_config["service"].get("path") == OPEN_PATH:
        yield Finding(
            "warn",
            f"podfit answers at {OPEN_PATH}, so a pod that reaches it can ask about any namespace.",
            "With tls.mode=self-managed the path becomes secret once a rollout has ended. "
            "Otherwise, admit only the API server with the chart's networkPolicy.enabled and "
            "networkPolicy.webhookFrom.",
        )
    yield _check_endpoints(api, service)
    if not (selector := spec.get("selector")):
        return
    for each in api.get(f"/apis/apps/v1/namespaces/{service.namespace}/deployments")["items"] or ():
        if selector.items() <= each["spec"]["template"]["metadata"]["labels"].items():
            yield _check_replicas(each)
            yield check_certificate(api, service, each, client_config)
            yield check_optional_kinds(api, each)
            return
    yield Finding("FAIL", f"No Deployment makes pods for Service {service}.", REINSTALL)


def _check_endpoints(api: Api, service: Service) -> Finding:
    slices = api.get(
        f"/apis/discovery.k8s.io/v1/namespaces/{service.namespace}/endpointslices",
        {"labelSelector": f"kubernetes.io/service-name={service.name}"},
    )
    # On a dual-stack cluster each pod is listed twice.
    ready = {
        (endpoint.get("targetRef") or {}).get("name") or endpoint["addresses"][0]
        for each in slices["items"] or ()
        for endpoint in each.get("endpoints") or ()
        if (endpoint.get("conditions") or {}).get("ready", True)
    }
    if ready:
        return Finding("ok", f"Service {service} has {counted(len(ready), 'ready endpoint')}.")
    return Finding(
        "FAIL",
        f"Service {service} has no ready endpoint.",
        "See why podfit's pods are not ready:",
        f"kubectl -n {service.namespace} describe pods -l app.kubernetes.io/name=podfit",
    )


def _check_replicas(deployment: Object) -> Finding:
    namespace, name = deployment["metadata"]["namespace"], deployment["metadata"]["name"]
    wanted, status = deployment["spec"]["replicas"], deployment["status"]
    ready = min(status.get("readyReplicas", 0), status.get("updatedReplicas", 0))
    text = f"Deployment {namespace}/{name} has {ready} of {wanted} replicas ready and up to date."
    if not wanted:
        command = f"kubectl -n {namespace} scale deployment {name} --replicas=2"
        return Finding("FAIL", text, "Scale it up:", command)
    if ready < wanted:
        command = f"kubectl -n {namespace} describe deployment {name}"
        return Finding("warn", text, "Unless a rollout is under way, see what delays it:", command)
    return Finding("ok", text)
