"""`podfit explain`."""

import sys
from pathlib import Path

import click
from click.core import ParameterSource

from webhook.cli import connection, options, previews


@click.command()
@click.argument(
    "paths",
    nargs=-1,
    required=True,
    metavar="FILE|DIR|-...",
    type=click.Path(allow_dash=True, readable=False),
)
@previews.profile
@previews.settings
@options.config
@click.option("-n", "--namespace", metavar="NAME", help="Namespace of workloads that name none.")
@previews.output("table", "yaml", "json")
@click.option("--exit-code", is_flag=True, help="Exit with 1 if anything would change.")
@click.option("--changed", is_flag=True, help="Show only what would change.")
@click.option("--live", is_flag=True, help="Take labels, constraints and config from a cluster.")
@options.kubeconfig
@connection.context
def explain(
    *,
    paths: tuple[str, ...],
    profile: str | None,
    settings: tuple[str, ...],
    config: Path | None,
    namespace: str | None,
    output: str,
    exit_code: bool,
    changed: bool,
    live: bool,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Show what podfit would do to manifests, and why.

    Needs no cluster. Namespaces, LimitRanges, quotas, autoscalers and nodes in the input are
    taken into account, and every namespace is treated as enforced.

    \b
    Examples:
      podfit explain deploy/ --profile burst
      podfit explain app.yaml --set limit-ratio.cpu=4 -o yaml
      helm template shop ./chart | podfit explain - --exit-code
      podfit explain deployment.yaml --live
      kubectl get pod web-0 -o yaml | podfit explain -
    """
    from webhook.cli.explain.views import print_output
    from webhook.preview.manifests.inputs import Inputs
    from webhook.preview.manifests.report import explain_all
    from webhook.preview.trial import Trial

    engine = previews.load_engine(config)
    source_of = click.get_current_context().get_parameter_source
    if live:
        from webhook.preview.cluster import ClusterReader
        from webhook.preview.installed import read_installed
        from webhook.preview.manifests.live import Live

        inputs = Inputs(paths, namespace)
        with connection.connected(kubeconfig, context) as api:
            installed = read_installed(api, engine, keep_config=config is not None)
            trial = Trial(installed.engine, profile, settings)
            cluster = Live(ClusterReader(api), installed, inputs)
            report = explain_all(inputs, installed.engine, trial, cluster)
    elif context or source_of("kubeconfig") is ParameterSource.COMMANDLINE:
        flag = "--context" if context else "--kubeconfig"
        raise click.UsageError(f"{flag} chooses a cluster, which is read only with --live")
    else:
        trial, inputs = Trial(engine, profile, settings), Inputs(paths, namespace)
        report = explain_all(inputs, engine, trial, None)
    if exit_code and inputs.skipped and not report.explanations:
        inputs.errors.append("nothing in the input could be sized, so --exit-code has no answer")
    print_output(report, output, only_changed=changed)
    sys.exit(2 if inputs.errors else int(exit_code and report.changed))
