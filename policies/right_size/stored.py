"""The format of a stored UsageHistory. Anyone with the right may have written one."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, Field, PlainSerializer, StrictBool, StrictInt
from pydantic.alias_generators import to_camel

from policies import CPU, MEMORY, format_quantity, parse_quantity
from policies.right_size.estimator import RUNS_KEPT, Need
from policies.right_size.measurement import Quality

Json = Mapping[str, Any]
Cause = Literal["oom-kill", "eviction", "restarts"]

API_VERSION = "podfit.io/v1"
KIND = "UsageHistory"
FORMAT = 2
MAX_CONTAINERS = 64
MAX_SERIES = 256
MAX_HARMS = 8
EXPIRY_DAYS = 35
# Clocks differ. A time that is further ahead than this was not measured.
CLOCK_SLACK_SECONDS = 3600
# The amount of one millicore and of one MiB, in which measurements are counted.
UNITS = {CPU: 1, MEMORY: parse_quantity("1Mi")}

_HAPPENED = {
    "oom-kill": "was OOM-killed",
    "eviction": "was evicted for memory",
    "restarts": "restarted three times in an hour",
}
# The fields of a `Need` that are stored as quantities.
_SIZES = ("used", "request", "cautious", "repeated", "floor", "limit", "start", "total")
_READ_TIME = pydantic.TypeAdapter(pydantic.AwareDatetime).validate_python
Amount = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(parse_quantity)]
Count = Annotated[StrictInt, Field(ge=0, le=RUNS_KEPT)]
Time = Annotated[
    int,
    Field(ge=0, lt=10**11),
    BeforeValidator(lambda time: time if type(time) is int else int(_READ_TIME(time).timestamp())),
    PlainSerializer(lambda time: datetime.fromtimestamp(time, UTC), return_type=datetime),
]


class HistoryError(ValueError):
    """The object is not a history that podfit could have written."""


class NewerFormatError(HistoryError):
    """A later release of podfit has written the object."""


class _Part(pydantic.BaseModel, frozen=True, alias_generator=to_camel, populate_by_name=True):
    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)


class Harm(_Part, frozen=True):
    """What happened to a container whose request right-size had lowered."""

    cause: Cause
    at: Time
    pod: str = Field(max_length=253)
    container: str = Field(max_length=63)
    service: StrictBool = False

    def __str__(self) -> str:
        when = f"{datetime.fromtimestamp(self.at, UTC):%Y-%m-%d %H:%M} UTC"
        return f"{self.container} {_HAPPENED[self.cause]} at {when}"


class StoredSeries(_Part, frozen=True):
    """One container's use of one resource, in the pods that were written with one request."""

    container: str = Field(max_length=63)
    resource: Literal["cpu", "memory"]
    service: StrictBool = False
    written: Amount | None = None
    # When the first and the newest such pod were created.
    written_since: Time
    written_at: Time
    # The rest is the `Need` that follows from the measurements, and from those that carry over.
    measured: Count = 0
    within: Count = 0
    used: Amount = 0
    quality: Quality = "sampled"
    request: Amount = 0
    cautious: Amount = 0
    repeated: Amount = 0
    brief: Count = 0
    floor: Amount = 0
    limit: Amount = 0
    start: Amount = 0
    total: Amount = 0
    measurements: str

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.within > self.measured or (self.measured and not self.request):
            raise ValueError("its size does not agree with its measurements")
        return self

    @classmethod
    def of(cls, need: Need, **fields: Any) -> "StoredSeries":
        unit = UNITS[fields["resource"]]
        sizes = {key: getattr(need, key) * unit for key in _SIZES}
        return cls.model_construct(**need._asdict() | sizes | fields)

    def need(self) -> Need:
        sizes = {key: -(-getattr(self, key) // UNITS[self.resource]) for key in _SIZES}
        return Need(self.measured, self.within, quality=self.quality, brief=self.brief, **sizes)

    def as_json(self) -> dict[str, Any]:
        fields = super().as_json()
        amounts = fields.keys() & {"written", *_SIZES}
        return fields | {key: format_quantity(fields[key], self.resource) for key in amounts}


class StoredHistory(_Part, frozen=True):
    format: Literal[2]
    workload: str
    updated: Time
    # A service's past has been read whole from Prometheus up to this time.
    read_until: Time = 0
    harm: list[Harm] = Field(default=[], max_length=MAX_HARMS)
    series: list[StoredSeries] = Field(default=[], max_length=MAX_SERIES)


def read_spec(manifest: Json) -> StoredHistory:
    """Raises HistoryError."""
    spec: Any = manifest.get("spec")
    match spec:
        case {"format": int(version)} if version > FORMAT:
            cause = f"its format is newer than format {FORMAT}, which this podfit reads"
            raise NewerFormatError(cause)
        case {"format": 1}:
            spec = _from_format_1(spec)
    try:
        return StoredHistory.model_validate(spec)
    except pydantic.ValidationError as invalid:
        error = invalid.errors()[0]
        where, cause = ".".join(map(str, ("spec", *error["loc"]))), error["msg"]
        raise HistoryError(f"{where}: {cause.removeprefix('Value error, ')}") from None


def _from_format_1(spec: Json) -> Json:
    """It had one series for each container and resource, and no names for a floor and a limit."""

    def lines(text: str) -> str:
        named = re.sub(r"(?m)^(\S+ \S+ \S+ \S+) (\d+) (\d+)$", r"\1 floor=\2 limit=\3", text)
        return re.sub(r"(?m)^(\S+ \S+ \S+ -)", r"\1 partial", named)

    try:
        series = [
            entry
            | {"container": container["name"], "resource": resource, "service": spec["service"]}
            | {"writtenSince": entry["writtenAt"], "measurements": lines(entry["measurements"])}
            for container in spec["containers"]
            for resource in (CPU, MEMORY)
            if (entry := container.get(resource))
        ]
    except (KeyError, TypeError, AttributeError):
        raise HistoryError("it does not have the shape of format 1") from None
    return {**spec, "format": FORMAT, "series": series}
