"""A report's numbers and findings, as people read them."""

from collections.abc import Iterator
from typing import NamedTuple

from policies.core.model.capacity import NOTHING, Capacity
from policies.core.model.quantity import CPU, GIB, MIB, ONE, format_quantity
from policies.core.text import counted
from webhook.accounting.arguments import Prices
from webhook.report.causes import UNMEASURED
from webhook.report.model import Report

_WEEK = 7


class Notice(NamedTuple):
    title: str
    text: str


def number(value: float) -> str:
    """With about three significant digits, and none that a reader could mistake for nothing."""
    size = abs(value)
    if not size:
        return "0"
    text = f"{max(size, 0.01):,.{0 if size >= 99.95 else 1 if size >= 0.995 else 2}f}"
    return "\N{MINUS SIGN}" * (value < 0) + text.removesuffix(".0")


def money(value: float) -> str:
    return "\N{MINUS SIGN}" * (value <= -0.5) + f"{abs(value):,.0f}"


def a_month(value: float, prices: Prices) -> str:
    return f"{prices.spelt(money(value))} a month"


def percent(part: float, whole: float) -> str:
    """Only all is 100%, and only nothing is 0%."""
    share = 100 * part / whole if whole else 0
    return f"{min(max(share, 1), 99) if 0 < share < 100 else share:.0f}%"


def quantity(amount: int | None, resource: str) -> str:
    if amount is None:
        return "none"
    exact = format_quantity(amount, resource)
    if resource == CPU:
        return exact if amount < ONE else f"{amount / ONE:g} {'core' if amount == ONE else 'cores'}"
    if len(exact) <= len("10000Mi"):
        return exact
    return f"{amount / GIB:.1f}Gi" if amount >= 10 * GIB else f"{amount / MIB:.0f}Mi"


def both(amount: Capacity) -> str:
    cores = f"{number(amount.cores)} {'core' if amount.cpu == ONE else 'cores'}"
    parts = {cores: amount.cpu, f"{number(amount.gib)} GiB": amount.memory}
    return " and ".join(text for text, part in parts.items() if part) or "nothing"


def gains(amount: Capacity) -> str:
    """Only the resources of which there is more than nothing."""
    return both(amount.at_least(NOTHING))


def so_far(given_back: Capacity) -> str:
    """What podfit has done, to follow "podfit has". A cut of one resource must not hide a raise."""
    halves = {"given back": given_back, "added": NOTHING - given_back}
    return ", and ".join(f"{verb} {gains(half)}" for verb, half in halves.items() if half)


def sentence(text: str) -> str:
    """A reason or a warning, which starts in lower case so that it can follow other words."""
    is_name = text.startswith(("podfit", "right-size"))
    return f"{text if is_name else text[:1].upper() + text[1:]}."


def headline(report: Report) -> str:
    total, nodes = report.total, report.nodes
    if not total.pods:
        return "There are no running pods to report on"
    if not (total.cuts or total.raises):
        if done := so_far(total.given_back):
            return f"podfit has {done}"
        if report.is_blind:
            return "There are no measurements to size these pods by"
        return "No request would change" + " yet" * (UNMEASURED in report.held)
    if nodes and (freed := nodes.count("as_now") - nodes.count("as_sized")):
        saving = report.node_cost("as_now", "as_sized") or 0
        if freed < 0 or saving < 0:
            return "Sized by their use, these pods need more room than they request"
        worth = f", worth {a_month(saving, report.prices)}" if saving and report.prices else ""
        return (
            f"Right-sizing would free {freed:,} of {counted(nodes.count('today'), 'node')}{worth}"
        )
    if total.after == total.now:
        return "Cuts and raises would cancel out"
    if not total.to_come:
        return f"Sized by their use, these pods need {both(NOTHING - total.to_come)} more"
    freeing = f"Right-sizing would free {gains(total.to_come)}"
    if more := (NOTHING - total.to_come).at_least(NOTHING):
        return f"{freeing}, and take {both(more)} more"
    return f"{freeing}, but no whole node" if nodes else freeing


def used_label(report: Report) -> str:
    """The use of some workloads must not pass for that of all."""
    measured, of = sum(each.is_measured for each in report.workloads), len(report.workloads)
    return "Used when busy" if measured == of else f"Used by {measured:,} of {of:,} workloads"


def notices(report: Report) -> Iterator[Notice]:
    """What a reader has to know before trusting the figures."""
    workloads = report.workloads
    measured = [each for each in workloads if each.is_measured]
    if workloads and not measured:
        yield Notice("No data.", "This page can show only what the pods request.")
        return
    if report.nodes and (homeless := sum(report.nodes.homeless_as_sized.values())):
        yield Notice(
            "No room.", f"{counted(homeless, 'pod')} would not fit on the present nodes once sized."
        )
    services = [each for each in measured if each.days is not None]
    young = [each for each in services if (each.days or 0) < _WEEK]
    if young and (len(young) == len(services) or any(each.sums.cuts for each in young)):
        days = counted(max(each.days or 0 for each in young), "whole day")
        yield Notice(
            "Little data.",
            f"In {len(young):,} of {counted(len(workloads), 'workload')}, nothing has been "
            f"measured on more than {days}, so a weekly peak may be missing. Run this again when "
            "there is a week of data.",
        )
    if waiting := sum(UNMEASURED in each.obstacles for each in workloads):
        yield Notice(
            "Partial data.",
            f"In {waiting:,} of {counted(len(workloads), 'workload')}, requests of "
            f"{both(report.held[UNMEASURED])} stay as they are for want of measurements.",
        )
    if gaps := sum(any(p.is_partial for s in w.sizings for p in s.points) for w in measured):
        yield Notice(
            "Gaps.",
            f"For {counted(gaps, 'workload')}, some days or runs were seen only in part. Those "
            "can raise a size, and never lower one.",
        )
