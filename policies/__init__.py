"""The API for writing a policy. The built-in policies use nothing else.

See docs/reference/plugins.md.
"""

from policies.core.model.autoscalers import Autoscaler
from policies.core.model.lookups import Key
from policies.core.model.pod import Container, Pod
from policies.core.model.quantity import (
    CPU,
    MEMORY,
    STORAGE,
    format_quantity,
    parse_quantity,
    scale_down,
    scale_up,
    smallest_step,
)
from policies.core.model.spare import SPARE, as_spare, is_opportunistic
from policies.core.model.times import DAY
from policies.core.model.workload import is_service
from policies.core.plugin.context import Context
from policies.core.plugin.plan import Plan
from policies.core.plugin.policy import Policy
from policies.core.plugin.policy_settings import Settings, setting
from policies.core.plugin.setting_types import (
    Bytes,
    Cpu,
    Number,
    Percent,
    Ratio,
    RatioOrNone,
    Seconds,
    Share,
    Spelling,
    format_number,
    parse_bytes,
    parse_cpu,
)
from policies.core.systems import steps_of, workload_of
from policies.core.systems.system import Steps
from policies.core.text import advice, counted, quoted

__all__ = [
    "CPU",
    "DAY",
    "MEMORY",
    "SPARE",
    "STORAGE",
    "Autoscaler",
    "Bytes",
    "Container",
    "Context",
    "Cpu",
    "Key",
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
    "Spelling",
    "Steps",
    "advice",
    "as_spare",
    "counted",
    "format_number",
    "format_quantity",
    "is_opportunistic",
    "is_service",
    "parse_bytes",
    "parse_cpu",
    "parse_quantity",
    "quoted",
    "scale_down",
    "scale_up",
    "setting",
    "smallest_step",
    "steps_of",
    "workload_of",
]
