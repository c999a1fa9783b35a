"""Whether podfit knows this version of Kubernetes, and may read all that it should."""

from collections.abc import Iterator
from http import HTTPStatus

from policies.core.apiserver.surroundings import NEWEST_TESTED
from webhook.check.findings import Finding
from webhook.cluster.api import Api, ApiError, Object, server_version
from webhook.cluster.optional import OPTIONAL_KINDS

_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


def check_version(api: Api) -> Iterator[Finding]:
    if (version := server_version(api)) > NEWEST_TESTED:
        running, tested = (f"{major}.{minor}" for major, minor in (version, NEWEST_TESTED))
        yield Finding(
            "warn",
            f"Kubernetes {running} is newer than {tested}, the newest that podfit supports.",
            "Pods that have spec.resources are left as written. Upgrade podfit when you can.",
        )


def check_optional_kinds(api: Api, deployment: Object) -> Finding:
    """Asks the API server what the Deployment's account may do, which stores nothing."""
    namespace = deployment["metadata"]["namespace"]
    account = deployment["spec"]["template"]["spec"].get("serviceAccountName") or "default"
    try:
        kinds = [k.kind for k in OPTIONAL_KINDS if not _may_watch(api, namespace, account, k.path)]
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return Finding("skip", "You may not ask what podfit's account may read.")
    if not kinds:
        return Finding("ok", f"ServiceAccount {namespace}/{account} may watch every optional kind.")
    return Finding(
        "warn",
        f"ServiceAccount {namespace}/{account} may not list and watch: {', '.join(kinds)}.",
        "Where such a kind is installed, podfit withholds every change that may depend on one. "
        "Upgrade the chart, whose ClusterRole allows this.",
    )


def _may_watch(api: Api, namespace: str, account: str, path: str) -> bool:
    _, _, group, _, resource = path.split("/")
    accounts = "system:serviceaccounts"
    subject = {
        "user": f"system:serviceaccount:{namespace}:{account}",
        "groups": [accounts, f"{accounts}:{namespace}", "system:authenticated"],
    }
    for verb in ("list", "watch"):
        access = {"resourceAttributes": {"verb": verb, "group": group, "resource": resource}}
        review = api.request("POST", _ACCESS_REVIEWS, body={"spec": subject | access})
        if not review["status"]["allowed"]:
            return False
    return True
