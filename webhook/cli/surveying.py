"""The options of the commands that survey a cluster's running pods."""

import functools
import gc
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from webhook.cli import options as shared
from webhook.cli.prometheus import options as prometheus_options

if TYPE_CHECKING:
    from webhook.cluster.prometheus import Prometheus
    from webhook.preview.survey import Survey
    from webhook.preview.trial import Assumption
    from webhook.runtime.progress import Progress

_OPTIONS = (
    shared.kubeconfig,
    shared.context,
    shared.namespaces,
    shared.all_namespaces,
    shared.selector,
    shared.profile,
    shared.settings,
    shared.config,
    prometheus_options,
)


@dataclass(frozen=True)
class SurveyOptions:
    kubeconfig: str | None
    context: str | None
    namespaces: tuple[str, ...]
    all_namespaces: bool
    selector: str | None
    profile: str | None
    settings: tuple[str, ...]
    config: Path | None
    prometheus: "Prometheus | None"

    def start(self, progress: "Progress", right_size: "Assumption" = "everywhere") -> "Survey":
        """Read the cluster and the past use. Raises UserError."""
        from webhook.cluster.api import Api
        from webhook.cluster.snapshot import Snapshot
        from webhook.config.file import load_engine
        from webhook.preview.installed import read_installed
        from webhook.preview.survey import Survey
        from webhook.preview.trial import Trial

        gc.set_threshold(50_000)  # At the default, collections take a sixth of a large survey.
        engine, api = load_engine(self.config), Api(self.kubeconfig, self.context)
        installed = read_installed(api, engine, keep_config=self.config is not None)
        trial = Trial(installed.engine, self.profile, self.settings, right_size)
        snapshot = Snapshot(
            api, None if self.all_namespaces else self.namespaces or [api.namespace]
        )
        return Survey(snapshot, self.selector, installed, trial, self.prometheus, progress)


def options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command `surveying`, which is a SurveyOptions."""

    @functools.wraps(command)
    def bundled(**values: Any) -> None:
        own = {each.name: values.pop(each.name) for each in fields(SurveyOptions)}
        command(surveying=SurveyOptions(**own), **values)

    decorated: Callable[..., None] = bundled
    for add_option in reversed(_OPTIONS):
        decorated = add_option(decorated)
    return decorated
