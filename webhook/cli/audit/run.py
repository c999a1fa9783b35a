"""From the options of `podfit audit` to its output."""

import sys
from pathlib import Path

from webhook.cli.audit.views import as_json, print_audit
from webhook.cli.progress import progress_bar
from webhook.cli.terminal import print_json
from webhook.cluster.api import Api
from webhook.cluster.prometheus import Prometheus
from webhook.cluster.snapshot import Snapshot
from webhook.config.file import load_engine
from webhook.preview.audit import audit_pods
from webhook.preview.installed import read_installed
from webhook.preview.trial import Trial


def run(
    *,
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    all_namespaces: bool,
    selector: str | None,
    profile: str | None,
    settings: tuple[str, ...],
    config: Path | None,
    prometheus: Prometheus | None,
    output: str,
) -> None:
    engine, api = load_engine(config), Api(kubeconfig, context)
    installed = read_installed(api, engine, keep_config=config is not None)
    trial = Trial(installed.engine, profile, settings)
    namespace = None if all_namespaces else namespace or api.namespace
    with progress_bar() as bar:
        found = audit_pods(Snapshot(api, namespace), selector, installed, trial, prometheus, bar)
    if output == "json":
        print_json(as_json(found))
    else:
        scope = f"the namespace {namespace}" if namespace else "any namespace"
        print_audit(found, f"{scope} that match {selector}" if selector else scope)
    sys.exit(int(found.total.missed > 0))
