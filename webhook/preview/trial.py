"""Settings to try out, on top of a namespace's own labels."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal

from policies.core.apiserver.surroundings import PriorityClass, Surroundings
from policies.core.engine.review import Engine
from policies.core.model.nodes import Nodes
from policies.core.model.pod import Priority
from policies.core.settings.registry import MODE, PROFILE
from policies.core.settings.selection import PREFIX, own_entries
from policies.core.text import quoted
from policies.right_size import RightSize
from webhook.runtime.errors import UserError

# The chart creates this class, so a preview from before the install has to assume it.
_OPPORTUNISTIC = Priority("podfit-opportunistic", -100, "Never")
SPARE_ASSUMED = (
    "no node offers spare capacity yet, so this assumes that every Linux node would; they do once "
    "the chart's controller.spareCapacity.enabled is set"
)


# Where right-size is on though nobody has asked for it. `where-unset` means the namespaces that
# podfit has no settings for, and only if nothing else is being tried.
Assumption = Literal["nowhere", "where-unset", "everywhere"]


class Trial:
    """What `--profile` and `--set` ask for. It is false if they ask for nothing."""

    def __init__(
        self,
        engine: Engine,
        profile: str | None,
        assignments: Iterable[str],
        right_size: Assumption = "nowhere",
    ) -> None:
        self._settings = dict(map(_assignment, assignments))
        if profile is not None:
            self._settings[PROFILE] = profile
        self._only_where_unset = right_size == "where-unset" and not self._settings
        is_open = PROFILE not in self._settings and RightSize.name not in self._settings
        is_assumed = self._only_where_unset or (right_size == "everywhere" and is_open)
        if is_assumed:
            self._settings[RightSize.name] = "true"
        # A policy is worth trying before its controller job is turned on.
        refused = {each.policy for each in engine.selection(self.labels({})).problems}
        unavailable = engine.config.unavailable
        self.engine = Engine(
            engine.registry, engine.config.model_copy(update={"unavailable": unavailable - refused})
        )
        self.warnings = [
            f"{name} is unavailable in this installation, and is previewed as if it were available"
            for name in sorted(unavailable & refused)
            if not (is_assumed and name == RightSize.name)
        ]
        if problems := self.engine.selection(self.labels({})).problems:
            cause = problems[0].message
            # The part in brackets says how the webhook carries on, but a command stops here.
            cause = cause.rpartition(" (")[0] if cause.endswith(")") else cause
            cause = cause.replace(f"namespace label {PREFIX}{PROFILE}", "--profile")
            raise UserError(cause.replace("namespace label ", "--set ").replace(PREFIX, ""))

    def __bool__(self) -> bool:
        return bool(self._settings) and not self._only_where_unset

    def is_for(self, around: Surroundings) -> bool:
        """False for a namespace that is previewed with only its own settings."""
        if not self._only_where_unset:
            return True
        mode = self.engine.selection(around.labels, namespace=around.namespace).mode
        return mode == "off" and not own_entries(around.labels)

    def may_right_size(self, around: Surroundings) -> bool:
        """Whether the trial or a rule turns right-size on in the namespace."""
        selection = self.engine.selection(self._labels_in(around), namespace=around.namespace)
        ruled = (key for rule in self.engine.config.rules for key in rule.settings)
        names = {each.name for each in selection.policies} | {k.partition(".")[0] for k in ruled}
        return RightSize.name in names

    def _labels_in(self, around: Surroundings) -> dict[str, str]:
        if self.is_for(around):
            return self.labels(around.labels)
        return {**around.labels, PREFIX + MODE: "enforce"}

    def labels(self, own: Mapping[str, str]) -> dict[str, str]:
        """A namespace's labels if it were enforced with these settings."""
        # Beside `<policy>=false`, a setting would not turn its policy on.
        named = {PREFIX + key.partition(".")[0] for key in self._settings}
        kept = {key: text for key, text in own.items() if key not in named}
        return kept | {PREFIX + k: v for k, v in (self._settings | {MODE: "enforce"}).items()}

    def applied_to(self, surroundings: Surroundings, nodes: Nodes | None) -> Surroundings:
        """`nodes` stand in for the real ones."""
        assumed = {_OPPORTUNISTIC.class_name: PriorityClass(_OPPORTUNISTIC, global_default=False)}
        return replace(
            surroundings,
            labels=self._labels_in(surroundings),
            nodes=nodes or surroundings.nodes,
            priority_classes={**assumed, **surroundings.priority_classes},
        )


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not key or not equals:
        raise UserError(f"--set {quoted(text)}: expected KEY=VALUE, such as limit-ratio.cpu=4")
    if "," in value and "=" in value:
        raise UserError(f"--set {quoted(text)}: give each setting a --set of its own")
    if (key := key.removeprefix(PREFIX)) == MODE:
        raise UserError("--set mode: a preview always treats a namespace as enforced")
    return key, value
