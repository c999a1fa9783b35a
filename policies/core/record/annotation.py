"""The record that podfit leaves on a pod: what it changed, what it withheld, and why."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

import orjson
import pydantic

from policies.core.model.quantity import CPU, LARGEST_EXACT, MEMORY, format_quantity, parse_quantity
from policies.core.model.resources import POD_LEVEL, SIDES, Field, is_resizable
from policies.core.settings.registry import CHANGES, WOULD_CHANGE
from policies.core.settings.selection import PREFIX

RECORD_ANNOTATION = PREFIX + CHANGES
AUDIT_ANNOTATION = PREFIX + WOULD_CHANGE
FORMAT_VERSION = 1
PRIORITY_FIELD = "priorityClassName"
# How many of a running pod's earlier sizes are kept apart.
MOST_EARLIER_SIZES = 8

# A `restore` undoes sizing: after harm, for an HPA, or because right-size is off.
Direction = Literal["cut", "raise", "restore"]


class BrokenRecordError(ValueError):
    """The annotation is not a record that podfit could have written."""


class Change(NamedTuple):
    field: Field
    old: int | None
    new: int | None
    policy: str
    why: str


class PriorityChange(NamedTuple):
    old: str
    new: str
    policy: str
    why: str


class Withheld(NamedTuple):
    policy: str
    why: str
    # `limits.cpu`, or just `cpu`, or None when it is about the whole policy.
    field: str | None = None
    container: str | None = None
    warn: bool = True


class QuotaCost(NamedTuple):
    """How much more of a quota the pod takes than it would have."""

    quota: str
    key: str
    extra: str


class Resize(NamedTuple):
    """A change to the requests of a running pod. `at` is a Unix time."""

    direction: Direction
    at: int
    changes: tuple[Change, ...]


class EarlierSize(NamedTuple):
    """What the whole pod requested until a Unix time, and since the size before it."""

    until: int
    cpu: int
    memory: int


class Span(NamedTuple):
    """Unix times. `since` is 0 for the pod's start, and `until` is 0 while it lasts."""

    since: int = 0
    until: int = 0


class Resizes(NamedTuple):
    """What has been done to the pod while it ran."""

    # Written before it is sent, since a resize cannot carry an annotation. The pod's spec tells
    # whether it was made. It joins the changes for good once the kubelet has carried it out.
    open: Resize | None = None
    # By direction, when the last resize that was carried out began, and when the last one failed.
    made: Mapping[Direction, int] = {}
    failed: Mapping[Direction, int] = {}
    earlier: tuple[EarlierSize, ...] = ()
    # By container, when it last held less than was written, if a resize began or ended that.
    lowered: Mapping[str, Span] = {}


@dataclass
class Record:
    """Changes are in the order they were made, so one field may have several."""

    changes: list[Change] = field(default_factory=list)
    priority_changes: list[PriorityChange] = field(default_factory=list)
    withheld: list[Withheld] = field(default_factory=list)
    quota_costs: list[QuotaCost] = field(default_factory=list)
    # By policy, what it asked to have remembered.
    memos: dict[str, Mapping[str, str]] = field(default_factory=dict)
    resizes: Resizes = field(default_factory=Resizes)

    def __bool__(self) -> bool:
        return bool(self.changes or self.priority_changes or self.withheld)

    def as_json(self) -> dict[str, Any]:
        changes = [_change_json(change) for change in self.changes] + [
            {"field": PRIORITY_FIELD, "from": old or None, "to": new, "policy": policy, "why": why}
            for old, new, policy, why in self.priority_changes
        ]
        extras = {
            "withheld": [_withheld_json(each) for each in self.withheld],
            "quota": [cost._asdict() for cost in self.quota_costs],
            "memo": self.memos,
            "resizes": _resizes_json(self.resizes),
        }
        return {"v": FORMAT_VERSION, "changes": changes} | {k: v for k, v in extras.items() if v}

    def dumps(self) -> str:
        return orjson.dumps(self.as_json()).decode()


def _change_json(change: Change) -> dict[str, str | None]:
    (container, side, resource), old, new, policy, why = change
    entry = {
        "container": container,
        "field": f"{side}.{resource}",
        "from": None if old is None else format_quantity(old, resource),
        "to": None if new is None else format_quantity(new, resource),
        "policy": policy,
        "why": why,
    }
    if container == POD_LEVEL:
        del entry["container"]
    return entry


def _resizes_json(resizes: Resizes) -> dict[str, Any]:
    entry = resizes._asdict() | {
        "earlier": [
            [until, format_quantity(cpu, CPU), format_quantity(memory, MEMORY)]
            for until, cpu, memory in resizes.earlier
        ],
        "lowered": {name: list(span) for name, span in resizes.lowered.items()},
    }
    if resizes.open:
        changes = [_change_json(each) for each in resizes.open.changes]
        entry["open"] = resizes.open._asdict() | {"changes": changes}
    return {key: value for key, value in entry.items() if value}


def _withheld_json(withheld: Withheld) -> dict[str, str]:
    policy, why, path, container, _ = withheld
    entry = {"container": container, "field": path, "policy": policy, "why": why}
    return {key: text for key, text in entry.items() if text}


def _read_amount(text: str) -> int:
    if not 0 <= (amount := parse_quantity(text)) <= LARGEST_EXACT:
        raise ValueError("the quantity is out of range")
    return amount


class _Entry(pydantic.BaseModel):
    container: str = POD_LEVEL
    field: str | None = None
    policy: str = ""
    why: str = ""


class _ChangeEntry(_Entry):
    old: str | None = pydantic.Field(alias="from")
    new: str | None = pydantic.Field(alias="to")

    def as_change(self) -> Change:
        side_name, _, resource = (self.field or "").partition(".")
        side = next((side for side in SIDES if side == side_name), None)
        if side is None or not is_resizable(resource):
            raise ValueError("it names a field that podfit does not change")
        old, new = (None if text is None else _read_amount(text) for text in (self.old, self.new))
        return Change(Field(self.container, side, resource), old, new, self.policy, self.why)


_Time = Annotated[int, pydantic.Field(ge=0, lt=2**40)]


class _ResizeEntry(pydantic.BaseModel):
    direction: Direction
    at: _Time
    changes: list[_ChangeEntry] = pydantic.Field(min_length=1)

    def as_resize(self) -> Resize:
        changes = tuple(each.as_change() for each in self.changes)
        for (container, side, resource), old, new, *_ in changes:
            if not (container and old and new and side == "requests" and resource in (CPU, MEMORY)):
                raise ValueError("it records a resize that podfit does not make")
        return Resize(self.direction, self.at, changes)


class _ResizesEntry(pydantic.BaseModel):
    open: _ResizeEntry | None = None
    made: dict[Direction, _Time] = {}
    failed: dict[Direction, _Time] = {}
    earlier: list[tuple[_Time, str, str]] = pydantic.Field([], max_length=MOST_EARLIER_SIZES)
    lowered: dict[str, tuple[_Time, _Time]] = {}

    def as_resizes(self) -> Resizes:
        earlier = (EarlierSize(at, *map(_read_amount, sizes)) for at, *sizes in self.earlier)
        opened = self.open.as_resize() if self.open else None
        lowered = {name: Span(*times) for name, times in self.lowered.items()}
        return Resizes(opened, self.made, self.failed, tuple(sorted(earlier)), lowered)


class _Document(pydantic.BaseModel):
    v: Literal[1]
    changes: list[_ChangeEntry] = []
    withheld: list[_Entry] = []
    quota: list[QuotaCost] = []
    memo: dict[str, Mapping[str, str]] = {}
    resizes: _ResizesEntry | None = None


def read_record(text: str) -> Record:
    """Parse the annotation. Anyone may have written it, so nothing in it is taken on trust."""
    try:
        read = _Document.model_validate_json(text)
        changes = [each.as_change() for each in read.changes if each.field != PRIORITY_FIELD]
        resizes = read.resizes.as_resizes() if read.resizes else Resizes()
    except pydantic.ValidationError:
        raise BrokenRecordError(f"it is not JSON in format {FORMAT_VERSION}") from None
    except ValueError as error:
        raise BrokenRecordError(str(error)) from None
    classes = [each for each in read.changes if each.field == PRIORITY_FIELD]
    return Record(
        changes,
        [PriorityChange(each.old or "", each.new or "", each.policy, each.why) for each in classes],
        [Withheld(e.policy, e.why, e.field, e.container or None) for e in read.withheld],
        read.quota,
        read.memo,
        resizes,
    )
