"""The API for writing a policy. The built-in policies use it too. See docs/plugins.md."""

from policies.core.plan import Plan
from policies.core.pod import Container, Pod
from policies.core.policy import Context, Policy
from policies.core.quantity import (
    CPU,
    MEMORY,
    STORAGE,
    format_quantity,
    parse_quantity,
    scale_down,
    scale_up,
)
from policies.core.schema import Settings, setting
from policies.core.values import (
    Bytes,
    Cpu,
    Number,
    Percent,
    Ratio,
    RatioOrNone,
    Seconds,
    Share,
    format_number,
)

__all__ = [
    "CPU",
    "MEMORY",
    "STORAGE",
    "Bytes",
    "Container",
    "Context",
    "Cpu",
    "Number",
    "Percent",
    "Plan",
    "Pod",
    "Policy",
    "Ratio",
    "RatioOrNone",
    "Seconds",
    "Settings",
    "Share",
    "format_number",
    "format_quantity",
    "parse_quantity",
    "scale_down",
    "scale_up",
    "setting",
]
