"""From a profile, namespace labels, rules and pod annotations to the policies that run."""

from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal, NamedTuple, cast

from policies.core.plugin.policy import Policy
from policies.core.plugin.policy_settings import BOOLEANS, SettingError, read_settings, read_word
from policies.core.settings.config import Config
from policies.core.settings.pod_wide import PodWideSettings, read_pod_wide
from policies.core.settings.registry import (
    ENFORCE_PERCENT,
    ENGINE_KEYS,
    MODE,
    MODES,
    POD_OVERRIDES,
    POD_WIDE,
    PROFILE,
    SKIP_CONTAINERS,
    Registry,
    settings_model,
)
from policies.core.settings.rules import Rule
from policies.core.text import advice, nearest, printable, quoted, shortened

PREFIX = "podfit.io/"

Mode = Literal["off", "audit", "enforce"]
_DEFAULTS = read_settings(PodWideSettings, {})
# More than anyone writes by mistake. Finding the nearest spelling of each is slow.
_MAX_UNKNOWN_KEYS = 10
UNAVAILABLE = "this policy is unavailable in this installation"


class Problem(NamedTuple):
    """A setting that could not be used. `policy` is the installed policy that it is about."""

    message: str
    policy: str | None = None
    # Whether the setting is sound, but this installation cannot run that policy.
    unavailable: bool = False


class Selection(NamedTuple):
    """The mode and the configured policies that apply to a pod."""

    mode: Mode = "off"
    policies: tuple[Policy, ...] = ()
    pod_wide: PodWideSettings = _DEFAULTS
    # The containers that the namespace's label exempts, and those that the pod's annotation does.
    skipped: frozenset[str] = frozenset()
    opted_out: frozenset[str] = frozenset()
    problems: tuple[Problem, ...] = ()
    # By policy, the names of the rules that set it.
    rules_behind: Mapping[str, tuple[str, ...]] = {}


class _Level(NamedTuple):
    # How a message introduces one of this level's keys.
    prefix: str
    values: dict[str, str]


def own_entries(entries: Mapping[str, str]) -> dict[str, str]:
    """The labels or annotations under `podfit.io/`, without that prefix."""
    return {key[len(PREFIX) :]: text for key, text in entries.items() if key.startswith(PREFIX)}


def select(
    registry: Registry,
    config: Config,
    labels: Mapping[str, str],
    annotations: Mapping[str, str],
    rules: Sequence[Rule] = (),
    asked_for: Collection[str] = (),
) -> Selection:
    """Resolve labels and annotations, both without their prefix, and the rules that match.

    `asked_for` names policies that are on by default for this pod.
    """
    return _Resolution(registry, config, asked_for).select(labels, annotations, rules)


def _skipped(level: _Level) -> frozenset[str]:
    # A label's value cannot hold a comma, and a container's name cannot hold a dot.
    names = level.values.get(SKIP_CONTAINERS, "")
    return frozenset(names.replace(",", " ").replace(".", " ").split())


def _rules_behind(policy: str, rules: Sequence[Rule], pod: _Level) -> tuple[str, ...]:
    """The rules that have the last word on one of the policy's settings."""
    last = {key: rule for rule in rules for key in rule.settings if key not in pod.values}
    deciding = {rule for key, rule in last.items() if key.partition(".")[0] == policy}
    return tuple(rule.name for rule in rules if rule in deciding)


class _Resolution:
    def __init__(self, registry: Registry, config: Config, asked_for: Collection[str]) -> None:
        self._asked_for = asked_for
        self._registry = registry
        self._config = config
        self._problems: list[Problem] = []
        self._disabled: set[str] = set()

    def select(
        self, labels: Mapping[str, str], annotations: Mapping[str, str], rules: Sequence[Rule]
    ) -> Selection:
        namespace = _Level(f"namespace label {PREFIX}", dict(labels))
        pod = _Level(f"pod annotation {PREFIX}", {k: v.strip() for k, v in annotations.items()})
        mode = self._mode(namespace, "off")
        if mode == "off" or (profile := self._profile(namespace)) is None:
            return Selection(problems=tuple(self._problems))
        ruled = [_Level(f"rule {rule.name}, ", dict(rule.settings)) for rule in rules]
        overrides = self._pod_wide(POD_OVERRIDES, [profile, namespace, *ruled])
        self._admit_overrides(pod, overrides)
        mode = self._lowered_mode(pod, mode)
        if PROFILE in pod.values:
            profile = self._profile(pod)
        if mode == "off" or profile is None:
            return Selection(problems=tuple(self._problems))

        levels = [profile, namespace, *ruled, pod]
        for level in levels:
            self._drop_unknown_keys(level)
        pod_wide = {
            key.replace("-", "_"): overrides
            if key == POD_OVERRIDES
            else self._pod_wide(key, levels)
            for key in sorted(POD_WIDE)
        }
        policies = [self._policy(policy, levels) for policy in self._registry.policies.values()]
        return Selection(
            mode,
            tuple(filter(None, policies)),
            _DEFAULTS.model_copy(update=pod_wide),
            _skipped(namespace),
            _skipped(pod),
            tuple(self._problems),
            {name: _rules_behind(name, rules, pod) for name in self._registry.policies},
        )

    def _report(self, level: _Level, key: str, text: str, policy: str | None = None) -> None:
        message = f"{level.prefix}{shortened(key, 80)}: {text}"
        self._problems.append(Problem(printable(message), policy, text == UNAVAILABLE))

    def _mode(self, level: _Level, default: Mode) -> Mode:
        try:
            return cast("Mode", read_word(MODE, level.values.get(MODE, default), MODES))
        except SettingError as error:
            self._report(level, MODE, f"{error} (the pod is left as written)")
            return "off"

    def _lowered_mode(self, pod: _Level, ceiling: Mode) -> Mode:
        mode = self._mode(pod, ceiling)
        if MODES.index(mode) <= MODES.index(ceiling):
            return mode
        self._report(pod, MODE, f"ignored, as a pod cannot raise the mode above {ceiling}")
        return ceiling

    def _profile(self, level: _Level) -> _Level | None:
        name = level.values.get(PROFILE, "default").lower()
        if name in self._config.profiles:
            return _Level(f"profile {name}, ", dict(self._config.profiles[name]))
        hint = advice(name, self._config.profiles)
        cause = f"{quoted(name)} is not a profile; {hint} (the pod is left as written)"
        self._report(level, PROFILE, cause)
        return None

    def _admit_overrides(self, pod: _Level, overrides: str) -> None:
        """Remove the annotations that this pod may not set. Unknown ones stay, to be reported."""
        for key in list(pod.values):
            opts_out = key in (MODE, SKIP_CONTAINERS)
            if key in (POD_OVERRIDES, ENFORCE_PERCENT):
                self._report(pod, key, "ignored, as only the namespace can set it")
            elif overrides == "true" or (overrides == "opt-out" and opts_out):
                continue
            elif key in ENGINE_KEYS or key in self._registry.keys:
                needed = f"{PREFIX}{POD_OVERRIDES}=true" + (" or opt-out" if opts_out else "")
                self._report(pod, key, f"ignored without {needed} on the namespace")
            elif len(self._problems) < _MAX_UNKNOWN_KEYS:
                self._report(pod, key, f"unknown key{self._hint(key)}")
            del pod.values[key]

    def _drop_unknown_keys(self, level: _Level) -> None:
        for key in sorted(level.values.keys() - self._registry.keys - ENGINE_KEYS):
            del level.values[key]
            policy = key.partition(".")[0]
            if policy in self._registry.policies:
                self._disabled.add(policy)
            if len(self._problems) >= _MAX_UNKNOWN_KEYS:
                continue
            if policy in self._registry.broken:
                self._report(level, key, f"the plugin {policy} failed to load", policy)
            elif policy in self._disabled:
                self._report(level, key, f"unknown key{self._hint(key)} ({policy} is off)", policy)
            elif key in self._registry.annotations:
                self._report(level, key, "ignored, as this belongs on a pod as an annotation")
            else:
                self._report(level, key, f"unknown key{self._hint(key)}")

    def _hint(self, key: str) -> str:
        known = self._registry.keys | self._registry.annotations | ENGINE_KEYS
        match = nearest(key, sorted(known))
        return f"; did you mean {PREFIX}{match}?" if match else ""

    def _pod_wide(self, key: str, levels: list[_Level]) -> Any:
        """The value that the last level gives this key."""
        settings = _DEFAULTS
        if level := next((each for each in reversed(levels) if key in each.values), None):
            try:
                settings = read_pod_wide(key, level.values[key])
            except SettingError as error:
                if key == ENFORCE_PERCENT:
                    # A slip in a staged roll-out must not enforce everything at once.
                    self._report(level, key, f"{error} (every workload is audited)")
                    return Fraction(0)
                self._report(level, key, f"{error} (the default holds)")
        return getattr(settings, key.replace("-", "_"))

    def _is_on(self, policy: str, level: _Level) -> bool:
        try:
            return read_word(policy, level.values[policy], BOOLEANS) == "true"
        except SettingError as error:
            self._report(level, policy, f"{error} ({policy} is off)", policy)
            return False

    def _policy(self, policy: type[Policy], levels: list[_Level]) -> Policy | None:
        name = policy.name
        texts: dict[str, str] = {}
        origins: dict[str, _Level] = {}
        on, asked_by = policy.on_by_default or name in self._asked_for, None
        for level in levels:
            own = {
                k[len(name) + 1 :]: v for k, v in level.values.items() if k.startswith(f"{name}.")
            }
            texts |= own
            origins |= dict.fromkeys(own, level)
            if name in level.values:
                on, asked_by = self._is_on(name, level), level
            elif own:
                on, asked_by = True, level
        try:
            configured = policy(read_settings(settings_model(policy), texts))
        except SettingError as error:
            level = origins.get(error.key, levels[-1])
            self._report(level, f"{name}.{error.key}", f"{error} ({name} is off)", name)
            return None
        except (Exception, SystemExit) as error:  # noqa: BLE001 - a plugin harms only itself
            if on:
                cause = f"{name} failed on its settings with {type(error).__name__}"
                self._problems.append(Problem(f"{cause} ({name} is off)", name))
            return None
        if not on or name in self._disabled:
            return None
        if name in self._config.unavailable:
            if asked_by is not None:
                self._report(asked_by, name, UNAVAILABLE, name)
            return None
        return configured
