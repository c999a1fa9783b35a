"""A dry-run pod, to prove that podfit's patches arrive. A webhook that fails open is silent."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from policies.core.record.annotation import AUDIT_ANNOTATION
from policies.core.settings.selection import Mode
from webhook.check.findings import Finding
from webhook.cluster.api import Api, ApiError

# Whatever the mode and the policies, podfit replaces or removes this annotation.
_MARKER = "left here by podfit check"
# A LimitRange may suit only a pod that leaves its sizes open, and a quota only one that has them.
_SIZES: tuple[dict[str, Any], ...] = ({}, {"limits": {"cpu": "100m", "memory": "128Mi"}})
_NAMESPACES_TRIED = 5


def probe(api: Api, active: Mapping[str, Mode], named: str | None, webhook_name: str) -> Finding:
    if named and named not in active:
        return Finding(
            "FAIL",
            f"podfit does not act on a namespace {named}, so a dry run there would prove nothing.",
            "Name another, or opt it in:",
            f"kubectl label --overwrite namespace {named} podfit.io/mode=audit",
        )
    if not active:
        return Finding(
            "warn",
            "No namespace has opted in, so there is nowhere to try a pod.",
            "Start with audit mode, which changes no sizes, and check again:",
            "kubectl label namespace NAME podfit.io/mode=audit",
        )
    refusal = ""
    for namespace in [named] if named else list(active)[:_NAMESPACES_TRIED]:
        for resources in _SIZES:
            try:
                return _verdict(namespace, _dry_run(api, namespace, resources))
            except ApiError as error:
                if error.status is None or error.status == HTTPStatus.UNAUTHORIZED:
                    raise
                if f'failed calling webhook "{webhook_name}"' in str(error):
                    # The error quotes the secret path, and this output often lands in a CI log.
                    cause = re.sub(r"/mutate/\w+", "/mutate/...", str(error))
                    text = f"The API server cannot call podfit, and refuses pods: {cause}"
                    return Finding("FAIL", text, _UNREACHED)
                refusal = f"A dry-run pod in {namespace} was refused: {error}"
    return Finding(
        "FAIL" if named else "warn",
        refusal,
        "So it is not proven that podfit changes pods. Name a namespace where you may create one "
        "with --probe-namespace, or the chart's check.probeNamespace.",
    )


_UNREACHED = (
    "Fix any failure above first. Then read podfit's log: if it shows no review, a firewall or "
    "NetworkPolicy keeps the API server from podfit's port, or the certificate is not trusted. "
    "The API server's log says which, under 'Failed calling webhook'."
)


def _verdict(namespace: str, pod: Mapping[str, Any]) -> Finding:
    if (pod["metadata"].get("annotations") or {}).get(AUDIT_ANNOTATION) != _MARKER:
        return Finding("ok", f"A dry-run pod in {namespace} came back with podfit's patch.")
    text = f"A dry-run pod in {namespace} came back untouched: pods are not being sized."
    return Finding("FAIL", text, _UNREACHED)


def _dry_run(api: Api, namespace: str, resources: Mapping[str, Any]) -> Mapping[str, Any]:
    container = {
        "name": "probe",
        "image": "registry.k8s.io/pause:3.10",
        "resources": resources,
        # What the restricted Pod Security Standard demands.
        "securityContext": {
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "podfit-check-", "annotations": {AUDIT_ANNOTATION: _MARKER}},
        "spec": {"containers": [container], "automountServiceAccountToken": False},
    }
    return api.request("POST", f"/api/v1/namespaces/{namespace}/pods", {"dryRun": "All"}, pod)
