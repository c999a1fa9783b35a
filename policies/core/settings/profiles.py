"""Reading the body of a profile, which is also the `set` of a rule."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationInfo

from policies.core.plugin.policy_settings import (
    BOOLEANS,
    SettingError,
    read_settings,
    read_word,
    spelt,
)
from policies.core.settings.pod_wide import read_pod_wide
from policies.core.settings.registry import ENFORCE_PERCENT, POD_WIDE, Registry, settings_model
from policies.core.settings.sections import read_mapping, read_scalar
from policies.core.text import advice

# What a profile may hold beside policies. A staged roll-out belongs to the namespace.
PROFILE_KEYS = sorted(POD_WIDE - {ENFORCE_PERCENT})


def _read_profile(body: object, info: ValidationInfo[Registry]) -> dict[str, str]:
    registry = info.context
    profile = {key: read_scalar(value, key) for key, value in _flattened(read_mapping(body))}
    settings: dict[str, dict[str, str]] = {}
    for key, text in profile.items():
        policy, dot, setting = key.partition(".")
        if policy in registry.broken:
            continue
        if key in PROFILE_KEYS:
            read_pod_wide(key, text)
        elif key not in registry.keys:
            raise SettingError(key, f"unknown key; {_key_advice(key, registry)}")
        elif dot:
            settings.setdefault(policy, {})[setting] = text
        else:
            read_word(key, text, BOOLEANS)
    for policy, texts in settings.items():
        try:
            read_settings(settings_model(registry.policies[policy]), texts)
        except SettingError as error:
            raise SettingError(f"{policy}.{error.key}", str(error)) from None
        except (Exception, SystemExit) as error:  # noqa: BLE001 - a plugin may raise anything
            raise SettingError(policy, f"refused with {type(error).__name__}") from None
    return profile


# A profile is a set of labels, without their `podfit.io/`.
Profile = Annotated[Mapping[str, str], BeforeValidator(_read_profile)]


def _key_advice(key: str, registry: Registry) -> str:
    policy, _, setting = key.partition(".")
    if policy not in registry.policies:
        return advice(policy, [*registry.policies, *PROFILE_KEYS])
    own = sorted(
        known.partition(".")[2] for known in registry.keys if known.startswith(f"{policy}.")
    )
    return advice(setting, own) if own else f"{policy} has no settings"


def _flattened(body: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    for name, value in body.items():
        if value in (None, {}) and name not in PROFILE_KEYS:
            yield name, "true"
        elif value and isinstance(value, dict):
            yield from ((f"{name}.{spelt(key)}", item) for key, item in value.items())
        else:
            yield name, value
