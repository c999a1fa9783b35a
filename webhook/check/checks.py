"""The checks, in the order in which a pod meets what they look at."""

from collections.abc import Generator, Iterator
from http import HTTPStatus

from policies.core.engine.review import Engine
from policies.core.settings.config import Config
from policies.core.settings.registry import Registry
from policies.core.text import counted
from webhook.check.autoscalers import check_autoscalers
from webhook.check.certificates import check_ca_bundle
from webhook.check.cluster import check_version
from webhook.check.findings import Finding
from webhook.check.learning import check_learning
from webhook.check.namespaces import Namespaces
from webhook.check.probe import probe
from webhook.check.resizing import check_resizing
from webhook.check.serving import REINSTALL, check_serving
from webhook.cluster.api import Api, ApiError
from webhook.config.installation import LABEL, Service, find_installations, installed_config
from webhook.config.plugins import load_registry
from webhook.documents.load import DocumentError

_KIND = "MutatingWebhookConfiguration"


def run_checks(
    kubeconfig: str | None, context: str | None, name: str | None, probe_namespace: str | None
) -> Iterator[Finding]:
    """Raises ApiError if the cluster does not answer, or does not let the user look."""
    api, registry = Api(kubeconfig, context), load_registry()
    installations = find_installations(api, name)
    if not installations:
        advice = "Install podfit, or name its configuration with --webhook-configuration."
        yield Finding("FAIL", f"There is no {_KIND} {name or f'with the label {LABEL}'}.", advice)
    elif len(installations) > 1:
        names = ", ".join(each.name for each in installations)
        yield Finding(
            "FAIL",
            f"podfit is installed more than once: {names}.",
            "Where their namespaces overlap, each undoes the other's work. Remove all but one, "
            "or pick one with --webhook-configuration.",
        )
    if len(installations) != 1:
        return
    name, webhook = installation = installations[0]
    if webhook is None:
        yield Finding("FAIL", f"{_KIND} {name} has no rule for new pods.", REINSTALL)
        return
    on_failure = "left as written" if webhook["failurePolicy"] == "Ignore" else "refused"
    yield Finding("ok", f"{_KIND} {name} covers new pods; in an outage they are {on_failure}.")
    if webhook.get("reinvocationPolicy") != "IfNeeded":
        text = "reinvocationPolicy is not IfNeeded, so podfit misses injected sidecars."
        yield Finding("warn", text, REINSTALL)
    yield from check_version(api)
    yield check_ca_bundle(webhook["clientConfig"])

    config = None
    if service := installation.service:
        yield from _if_allowed(check_serving(api, service, webhook["clientConfig"]))
        config = yield from _check_config(api, service, registry)
        yield from check_resizing(api, service)
    else:
        yield Finding("skip", "The webhook is a URL, so there is no Service or ConfigMap to check.")
    engine = Engine(registry, config)
    namespaces = Namespaces(api, webhook, engine, config_known=config is not None)
    yield from namespaces.findings()
    yield from check_autoscalers(api, namespaces.active)
    if service:
        yield from _if_allowed(
            check_learning(api, service.namespace, engine, namespaces.active_labels)
        )
    yield probe(api, namespaces.active, probe_namespace, webhook["name"])


def _if_allowed(findings: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except ApiError as error:
        yield _not_checked(error)


def _not_checked(error: ApiError) -> Finding:
    if error.status != HTTPStatus.FORBIDDEN:
        raise error
    return Finding("warn", f"Not checked: {error}", "Check again as a user who may read that.")


def _check_config(
    api: Api, service: Service, registry: Registry
) -> Generator[Finding, None, Config | None]:
    try:
        config = installed_config(api, service, registry)
    except DocumentError as error:
        yield Finding(
            "FAIL",
            str(error),
            "Correct the chart's values: running replicas keep their last good config, but new "
            "ones cannot start. If it names a plugin, run this check where that is installed.",
        )
    except ApiError as error:
        missing = Finding("FAIL", f"ConfigMap {service} does not exist.", REINSTALL)
        yield missing if error.status == HTTPStatus.NOT_FOUND else _not_checked(error)
    else:
        profiles, rules = (
            counted(len(config.profiles), "profile"),
            counted(len(config.rules), "rule"),
        )
        gives = f"{profiles}, {rules} and the default mode {config.default_mode}"
        yield Finding("ok", f"ConfigMap {service} is valid, and gives {gives}.")
        return config
    return None
