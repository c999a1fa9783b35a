"""From a pod's target and its present use to the resize that it needs. Pure."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from policies.core.model.capacity import in_mib
from policies.core.model.quantity import CPU, MEMORY, MIB, format_quantity
from policies.core.record.annotation import Change, Direction
from policies.right_size import RightSize
from policies.right_size.estimator import with_service_margin
from webhook.running.pacing import Times
from webhook.running.target import Aim, Target, differs


class PresentUse(NamedTuple):
    """What one container uses now, as amounts."""

    cpu: int
    memory: int
    # Its memory without page cache, if the source tells.
    resident: int | None = None


class Move(NamedTuple):
    direction: Direction
    changes: tuple[Change, ...]


def wanted_moves(
    target: Target, use: Mapping[str, PresentUse], cpu_above: Mapping[str, float], times: Times
) -> Iterator[Move]:
    """The most urgent first. `cpu_above` has the seconds for which use has passed the request."""
    found: dict[Direction, list[Change]] = {"restore": [], "raise": [], "cut": []}
    for aim in target.aims:
        present = use.get(aim.field.container)
        is_busy = cpu_above.get(aim.field.container, 0) >= times.cpu_above
        planned = aim.amount if aim.is_worth_a_resize else aim.held
        needed = _outgrown(aim, present, is_busy=is_busy) if present else None
        if planned != aim.held and aim.restores:
            found["restore"].append(_change(aim, planned, aim.why))
        elif needed and needed.new and needed.new > planned:
            found["raise"].append(needed)
        elif planned > aim.held:
            found["raise"].append(_change(aim, planned, aim.why))
        elif planned < aim.held and present and (cut := _cut(aim, present)):
            found["cut"].append(cut)
    return (Move(direction, tuple(changes)) for direction, changes in found.items() if changes)


def _outgrown(aim: Aim, use: PresentUse, *, is_busy: bool) -> Change | None:
    resource = aim.field.resource
    used = use.cpu if resource == CPU else use.memory
    if resource == MEMORY and use.resident is not None and used > aim.written:
        # Page cache grows to fill any request, so it counts only up to the written one.
        used = max(use.resident, aim.written)
        ceiling = aim.ceiling if use.resident > aim.written else min(aim.ceiling, aim.written)
    else:
        ceiling = aim.ceiling
    amount = min(_with_margin(used, resource), ceiling)
    if used <= aim.held or amount <= aim.held or (resource == CPU and not is_busy):
        return None
    return _change(aim, amount, f"it outgrew its request, and used {_spelt(used, resource)}")


def _cut(aim: Aim, use: PresentUse) -> Change | None:
    """A history can be behind or wrong, so the present use must fit too."""
    if aim.field.resource == CPU:
        return _change(aim, aim.amount, aim.why) if use.cpu <= aim.amount else None
    amount = max(aim.amount, _with_margin(use.memory, MEMORY))
    if amount >= aim.held or not differs(aim.held, amount):
        return None
    now = f"{aim.why}; it uses {_spelt(use.memory, MEMORY)} now"
    return _change(aim, amount, aim.why if amount == aim.amount else now)


def _with_margin(used: int, resource: str) -> int:
    if resource == CPU:
        return used * 105 // 100 + 10
    return with_service_margin(in_mib(used)) * MIB


def _spelt(amount: int, resource: str) -> str:
    return format_quantity(amount if resource == CPU else in_mib(amount) * MIB, resource)


def _change(aim: Aim, amount: int, why: str) -> Change:
    return Change(aim.field, aim.held, amount, RightSize.name, why)
