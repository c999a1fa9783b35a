"""From the options of `podfit explain` to its output."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from webhook.cli.explain.views import print_output
from webhook.config.file import load_engine
from webhook.preview.manifests.inputs import Inputs
from webhook.preview.manifests.report import explain_all
from webhook.preview.trial import Assumption, Trial

if TYPE_CHECKING:
    from webhook.cluster.prometheus import Prometheus


def run(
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
    prometheus: "Prometheus | None",
) -> None:
    engine = load_engine(config)
    source_of = click.get_current_context().get_parameter_source
    right_size: Assumption = "everywhere" if prometheus else "nowhere"
    if live:
        # A client of Kubernetes takes longer to import than most inputs take to explain.
        from webhook.preview.manifests.live import Live

        inputs = Inputs(paths, namespace)
        cluster = Live(kubeconfig, context, engine, inputs, keep_config=config is not None)
        engine = cluster.installed.engine
        trial = Trial(engine, profile, settings, right_size)
        report = explain_all(inputs, engine, trial, cluster, prometheus)
    elif context or source_of("kubeconfig") is ParameterSource.COMMANDLINE:
        flag = "--context" if context else "--kubeconfig"
        raise click.UsageError(f"{flag} chooses a cluster, which is read only with --live")
    else:
        trial, inputs = Trial(engine, profile, settings, right_size), Inputs(paths, namespace)
        report = explain_all(inputs, engine, trial, None, prometheus)
    if exit_code and inputs.skipped and not report.explanations:
        inputs.errors.append("nothing in the input could be sized, so --exit-code has no answer")
    print_output(report, output, only_changed=changed)
    sys.exit(2 if inputs.errors else int(exit_code and report.changed))
