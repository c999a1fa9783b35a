"""The settings of right-size."""

from typing import Annotated, Literal

from policies import Bytes, Cpu, Percent, Settings, Spelling, quoted, setting
from policies.right_size.estimator import DAYS_KEPT, RUNS_KEPT

_RUN_COUNT = f"a whole number from 1 to {RUNS_KEPT}"


def _run_count(text: str) -> int:
    if text.isascii() and text.isdecimal() and 1 <= int(text[:9]) <= RUNS_KEPT:
        return int(text)
    raise ValueError(f"{quoted(text)} is not {_RUN_COUNT}")


class RightSizeSettings(Settings):
    cpu: bool = setting("true", "Sets CPU requests.")
    memory: bool = setting("true", "Sets memory requests.")
    caution: Literal["normal", "high"] = setting(
        "normal", "`high` reserves more memory, so that fewer runs outgrow their request."
    )
    min_runs: Annotated[int, Spelling(_RUN_COUNT, _run_count)] = setting(
        "3",
        "How many runs must be measured before a request is set. A service counts days instead, "
        f"and never waits for more than the {DAYS_KEPT} that its history keeps.",
    )
    raise_: bool = setting("true", "May raise a request, up to the limit, or add a missing one.")
    cpu_min: Cpu | None = setting("10m", "Sets no CPU request below this.")
    cpu_max: Cpu | None = setting(None, "Sets no CPU request above this.")
    memory_min: Bytes | None = setting("32Mi", "Sets no memory request below this.")
    memory_max: Bytes | None = setting(None, "Sets no memory request above this.")
    max_cut: Percent = setting("100", "The most that is taken off a request, in percent.")
    stateful: bool = setting(
        "false", "Also lowers the memory of a service that has a volume claim."
    )
    running: bool = setting("true", "Lets `podfit controller --resize` resize running pods.")
    oom_limit_max: Bytes | None = setting(
        None, "After an OOM kill, raises the next pod's memory limit by half, up to this."
    )
