"""The policies that are installed, in the order in which they run."""

import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import get_type_hints

from policies.core.plugin.policy import Policy
from policies.core.plugin.policy_settings import Settings, describe_settings, read_settings
from policies.core.settings.pod_wide import PodWideSettings

# Keys under `podfit.io/` that belong to the engine.
MODE = "mode"
PROFILE = "profile"
POD_OVERRIDES = "pod-overrides"
SKIP_CONTAINERS = "skip-containers"
ENFORCE_PERCENT = "enforce-percent"
CHANGES = "changes"
WOULD_CHANGE = "would-change"
GROUP = "group"
POD_WIDE = frozenset(describe_settings(PodWideSettings))
ENGINE_KEYS = POD_WIDE | {MODE, PROFILE, SKIP_CONTAINERS}
_RESERVED = ENGINE_KEYS | {CHANGES, WOULD_CHANGE, GROUP}

# From the weakest to the strongest.
MODES = ("off", "audit", "enforce")

_NAME = re.compile(r"[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?")
_MAX_LABEL_NAME = 63


class InvalidPolicyError(TypeError):
    """A class cannot serve as a policy."""


@cache
def settings_model(policy: type[Policy]) -> type[Settings]:
    model = get_type_hints(policy)["settings"]
    if not (isinstance(model, type) and issubclass(model, Settings)):
        raise InvalidPolicyError("`settings` must be annotated with a subclass of Settings")
    return model


def validate_policy(policy: object) -> type[Policy]:
    if not (isinstance(policy, type) and issubclass(policy, Policy)) or inspect.isabstract(policy):
        raise InvalidPolicyError("it must be a subclass of Policy that defines `propose`")
    name = getattr(policy, "name", None)
    if not isinstance(name, str) or not _NAME.fullmatch(name) or name in _RESERVED:
        raise InvalidPolicyError(
            "`name` must be lower-case words joined by dashes, and not reserved"
        )
    if type(getattr(policy, "order", None)) is not int:
        raise InvalidPolicyError("`order` must be an int that says when it runs")
    if policy.qos not in ("protect", "preserve", "demote"):
        raise InvalidPolicyError("`qos` must be protect, preserve or demote")
    own_keys = (*policy.annotations, *([] if policy.marker is None else [policy.marker]))
    if isinstance(policy.annotations, str) or not all(map(_NAME.fullmatch, own_keys)):
        raise InvalidPolicyError("`annotations` and `marker` take names without `podfit.io/`")
    if reserved := set(own_keys).intersection(_RESERVED):
        raise InvalidPolicyError(f"`annotations` and `marker` cannot be {min(reserved)}")
    model = settings_model(policy)
    for key in describe_settings(model):
        if not _NAME.fullmatch(key) or len(f"{name}.{key}") > _MAX_LABEL_NAME:
            raise InvalidPolicyError(f"the setting {name}.{key} cannot be spelt as a label")
    read_settings(model, {})
    return policy


@cache
def builtin_policies() -> frozenset[type[Policy]]:
    """Every policy that a module or package at the top of `policies` offers."""
    found = pkgutil.iter_modules(importlib.import_module("policies").__path__)
    names = {each.name for each in found} - {"core", "testing"}
    return frozenset(
        validate_policy(member)
        for name in names
        for member in vars(importlib.import_module(f"policies.{name}")).values()
        if inspect.isclass(member) and issubclass(member, Policy) and member is not Policy
    )


class Registry:
    """`broken` holds, by name, why each plugin that could not be loaded could not."""

    def __init__(
        self, policies: Iterable[type[Policy]], broken: Mapping[str, str] | None = None
    ) -> None:
        in_order = sorted(policies, key=lambda policy: (policy.order, policy.name))
        self.policies: Mapping[str, type[Policy]] = {policy.name: policy for policy in in_order}
        self.broken: Mapping[str, str] = broken or {}
        # Every `<policy>` and `<policy>.<setting>`.
        self.keys = frozenset(self.policies).union(
            f"{policy.name}.{key}"
            for policy in in_order
            for key in describe_settings(settings_model(policy))
        )
        # Annotations that describe a pod and set nothing.
        declared = (name for policy in in_order for name in policy.annotations)
        self.annotations = frozenset((CHANGES, WOULD_CHANGE, GROUP, *declared)) - self.keys
        self.markers = tuple(policy.marker for policy in in_order if policy.marker)
        # By resource, the policy that a request for it turns on.
        self.by_resource = {r: policy.name for policy in in_order for r in policy.on_for_resources}
