"""A pod before and after podfit, or the scheduler, has changed it."""

from decimal import Decimal

from policies.core.model.pod import Json, Pod
from policies.core.model.quantity import CPU, GIB, MEMORY, MIB, ONE, STORAGE, format_quantity
from policies.core.model.resources import SIDES, Field


def differences(before: Pod, after: Pod) -> dict[Field, int | None]:
    """The values of `after` that `before` does not have. None stands for a removed one."""
    found = {}
    for name, new in after.by_name.items():
        old = before.by_name[name]
        for resource in sorted({*old.requests, *old.limits, *new.requests, *new.limits}):
            for side in SIDES:
                if (amount := new.side(side).get(resource)) != old.side(side).get(resource):
                    found[Field(name, side, resource)] = amount
    return found


def is_resized(before: Pod, after: Pod) -> bool:
    return before.priority.class_name != after.priority.class_name or any(
        (old.requests, old.limits) != (after.by_name[name].requests, after.by_name[name].limits)
        for name, old in before.by_name.items()
    )


def unscheduled(manifest: Json) -> Json:
    """Without the scheduler's `nodeName`. Only one that the author wrote is in `managedFields`."""
    managers = manifest["metadata"].get("managedFields") or ()
    if any("f:nodeName" in ((each.get("fieldsV1") or {}).get("f:spec") or ()) for each in managers):
        return manifest
    return {**manifest, "spec": {**manifest["spec"], "nodeName": None}}


def readable(amount: int, resource: str, beside: int = 0) -> str:
    """For totals: a sum of `M` and `Mi` values has no short exact spelling, so it is rounded.

    A large amount of CPU is given in cores, and so is one that stands `beside` a large one.
    """
    if resource == CPU and max(amount, beside) > 10 * ONE and amount % ONE:
        return f"{amount // ONE}.{amount % ONE:03}".rstrip("0")
    if resource in (MEMORY, STORAGE) and amount > MIB:
        exact = format_quantity(amount, resource)
        if len(exact) > len("1000Mi"):
            return f"~{Decimal(amount) / GIB:.2f}Gi" if amount >= GIB else f"~{amount / MIB:.1f}Mi"
    return format_quantity(amount, resource)
