"""`podfit audit`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from webhook.cli import connection, options, previews
from webhook.cli.prometheus import options as prometheus_options

if TYPE_CHECKING:
    from webhook.cluster.prometheus import Prometheus


@click.command()
@options.kubeconfig
@connection.context
@click.option("-n", "--namespace", metavar="NAME", help="By default, the context's namespace.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Look at every namespace.")
@click.option("-l", "--selector", metavar="SELECTOR", help="Only pods with these labels.")
@previews.profile
@previews.settings
@options.config
@prometheus_options
@previews.output("table", "json")
def audit(
    *,
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    all_namespaces: bool,
    selector: str | None,
    profile: str | None,
    settings: tuple[str, ...],
    config: Path | None,
    prometheus: "Prometheus | None",
    output: str,
) -> None:
    """Show what podfit would give back in a cluster, or has.

    Only reads, and works before podfit is installed. AFTER is what the pods would request if
    their namespace were enforced and they were created again. Exits with 1 if podfit should have
    resized a pod and has not.

    With --prometheus, right-size goes by the past use that Prometheus has recorded.

    \b
    Examples:
      podfit audit -A
      podfit audit -n shop --profile overcommit
      podfit audit -A -l app=web --set limit-ratio.cpu=4 -o json
      podfit audit -A --prometheus http://localhost:9090 --set right-size=true
    """
    from webhook.cli.audit.past_use import read_past_use, why_unused
    from webhook.cli.audit.views import as_json, print_audit
    from webhook.cli.terminal import print_json, progress
    from webhook.preview.auditor import Auditor
    from webhook.preview.cluster import ClusterReader
    from webhook.preview.installed import read_installed
    from webhook.preview.snapshot import Snapshot
    from webhook.preview.trial import Trial

    engine = previews.load_engine(config)
    with connection.connected(kubeconfig, context) as api:
        installed = read_installed(api, engine, keep_config=config is not None)
        trial = Trial(installed.engine, profile, settings)
        namespace = None if all_namespaces else namespace or api.namespace
        snapshot = Snapshot(ClusterReader(api), namespace)
        histories = read_past_use(prometheus, snapshot, selector) if prometheus else {}
        with progress("Reading pods") as advance:
            found = Auditor(snapshot, installed, trial, histories).run(selector, advance)
    if prometheus and found.total.pods and (doubt := why_unused(prometheus, histories, found)):
        found.warn(doubt)
    if trial and found.lacks_histories and not prometheus:
        found.warn("with --prometheus URL, right-size goes by past use and needs no usage history")
    if installed.doubt:
        found.warn(installed.doubt)
    if output == "json":
        print_json(as_json(found))
    else:
        scope = f"the namespace {namespace}" if namespace else "any namespace"
        print_audit(found, f"{scope} that match {selector}" if selector else scope)
    sys.exit(int(found.total.missed > 0))
