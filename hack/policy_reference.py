"""Writes docs/reference/policies.md from the policies' docstrings and settings: `make docs`."""

import inspect
from collections import defaultdict

from policies.core.plugin.policy_settings import describe_settings
from policies.core.settings.config import BUILTIN_PROFILES
from policies.core.settings.registry import Registry, builtin_policies, settings_model
from tests.harness.tools import ROOT

PAGE = ROOT / "docs/reference/policies.md"

INTRODUCTION = """\
<!-- Generated from policies/*.py by `make docs`. -->
# Policies

Policies run in the order below, each on the result of those before it. All but `step-fold` cover
init containers and sidecars too. [Configuration](configuration.md) says how to turn them on, and
[the guard](../design/guarantees.md#the-guard) fits what they propose into what the namespace
allows.

Arithmetic is exact: CPU in whole millicores, bytes whole, and a positive value never rounds to 0.
A limit of `0` reads as absent; a request of `0` is kept and gives no ratio.

A pod *can land on* the nodes that match its `nodeName`, node selector and required affinity, whose
taints it tolerates, and that are large enough for it. With none known, as in a pool that has been
scaled to zero, settings that depend on nodes do nothing.
"""


def table(heading, rows):
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines) + "\n"


def overview(policies):
    rows = [
        [
            f"[{policy.name}](#{policy.name})",
            str(policy.order),
            "on" if policy.on_by_default else "off",
        ]
        for policy in policies
    ]
    return table(["policy", "order", "default"], rows)


def section(policy):
    """Settings that differ only in their resource share a row."""
    labels = defaultdict(list)
    for info in describe_settings(settings_model(policy)).values():
        default = "unset" if info.default is None else f"`{info.default}`"
        cells = info.values.partition(", such as")[0], default, info.description
        labels[cells].append(f"`{policy.name}.{info.key}`")
    rows = [[", ".join(keys), *cells] for cells, keys in labels.items()]
    settings = table(["`podfit.io/` label", "values", "default", "effect"], rows)
    return f"## {policy.name}\n\n{inspect.getdoc(policy)}\n\n{settings}"


def profiles():
    rows = [
        [f"`{name}`", ", ".join(f"`{key}={value}`" for key, value in labels.items()) or "none"]
        for name, labels in BUILTIN_PROFILES.items()
    ]
    return f"## Built-in profiles\n\n{table(['profile', 'settings'], rows)}"


def render():
    policies = Registry(builtin_policies()).policies.values()
    return "\n".join([INTRODUCTION, overview(policies), *map(section, policies), profiles()])


if __name__ == "__main__":
    PAGE.write_text(render())
