"""The config file's contents."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, field_validator

from policies.core.model.selectors import is_label_value
from policies.core.plugin.policy_settings import SettingError, spelt
from policies.core.plugin.setting_types import Share
from policies.core.settings.profiles import Profile
from policies.core.settings.registry import MODES, Registry
from policies.core.settings.rules import Rule
from policies.core.settings.sections import ByName, Section, one_word_of, read_list, read_scalar
from policies.core.text import advice, printable, quoted

BUILTIN_PROFILES: Mapping[str, Profile] = {
    "default": {},
    "burst": {
        "limit-ratio.cpu": "4",
        "limit-ratio.cpu-min-ratio": "3",
        "limit-ratio.cpu-min": "250m",
        "limit-ratio.cpu-node-share": "0.5",
    },
    "no-cpu-limits": {"limit-ratio.cpu": "none"},
    "strict": {
        "defaults": "true",
        "limit-ratio.cpu": "1",
        "limit-ratio.cpu-max-ratio": "1",
        "limit-ratio.memory": "1",
        "limit-ratio.memory-max-ratio": "1",
        "step-fold": "false",
    },
    "overcommit": {"overcommit.cpu": "25", "overcommit.memory": "50"},
    "ci": {"right-size": "true", "keep-guaranteed": "false"},
    "batch": {"defaults": "true", "opportunistic.all": "true"},
}

MAX_RULES = 1000
_SPARE_NODE_SHARE = Fraction(3, 4)


class ConfigError(ValueError):
    """The message names the key that is at fault."""


class Config(Section):
    profiles: ByName[Profile] = Field(default=dict(BUILTIN_PROFILES))
    rules: tuple[Rule, ...] = Field(default=(), fail_fast=True)
    # The mode of a namespace with no `podfit.io/mode` label. YAML reads a bare `off` as false.
    default_mode: Annotated[str, one_word_of(*MODES), BeforeValidator(lambda m: m or "off")] = "off"
    unavailable: frozenset[str] = frozenset()
    # The most of a node that the controller offers as spare capacity.
    spare_node_share: Share = _SPARE_NODE_SHARE

    @field_validator("profiles")
    @classmethod
    def _with_builtin_profiles(cls, written: Mapping[str, Profile]) -> dict[str, Profile]:
        profiles: dict[str, Profile] = {}
        for name, profile in written.items():
            if not is_label_value(name):
                raise SettingError(name, "a profile's name must be a valid label value")
            if name.lower() in profiles:
                raise SettingError(name, "another profile has this name, and case does not count")
            profiles[name.lower()] = profile
        return {**BUILTIN_PROFILES, **profiles}

    @field_validator("rules", mode="before")
    @classmethod
    def _count_rules(cls, value: object) -> list[Any]:
        entries = read_list(value, "a list of rules, each starting with `- name:`")
        if len(entries) > MAX_RULES:
            raise ValueError(f"there are more than {MAX_RULES}")
        return entries

    @field_validator("rules")
    @classmethod
    def _check_rule_names(cls, rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
        first: dict[str, Rule] = {}
        for rule in rules:
            if first.setdefault(rule.name, rule) is not rule:
                raise SettingError(rule.name, "another rule has this name")
        return rules

    @field_validator("unavailable", mode="before")
    @classmethod
    def _check_policies(cls, value: object, info: ValidationInfo[Registry]) -> list[str]:
        names, registry = [*map(spelt, read_list(value, "a list of policies"))], info.context
        for name in names:
            if name not in registry.policies and name not in registry.broken:
                hint = advice(name, registry.policies)
                raise ValueError(f"{quoted(name)} is not a policy; {hint}")
        return names

    @field_validator("spare_node_share", mode="before")
    @classmethod
    def _share_or_default(cls, value: object) -> str:
        return read_scalar(float(_SPARE_NODE_SHARE) if value is None else value)


def read_config(document: Any, registry: Registry) -> Config:
    """Validate a parsed config file. Raises ConfigError."""
    try:
        return Config.model_validate(document, context=registry)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    cause = error.get("ctx", {}).get("error", error["msg"])
    keys = [key for key in error["loc"] if isinstance(key, str)]
    match error["loc"]:
        case ("rules", int(index), *_):
            keys[0] = _rule_path(document["rules"][index], index)
    if isinstance(cause, SettingError) and cause.key:
        keys.append(cause.key)
    raise ConfigError(printable(f"{'.'.join(keys) or 'the top level'}: {cause}"))


def _rule_path(rule: object, index: int) -> str:
    written = rule.get("name") if isinstance(rule, dict) else None
    name = "" if written is None else spelt(written).strip()
    return f"rules.{name}" if is_label_value(name) else f"rules[{index}]"
