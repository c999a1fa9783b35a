"""The format of a stored UsageHistory. Anyone with the right may have written one."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, Field, PlainSerializer, StrictBool, StrictInt
from pydantic.alias_generators import to_camel

from policies import CPU, MEMORY, format_quantity, parse_quantity
from policies.right_size.estimator import RUNS_KEPT

Json = Mapping[str, Any]

API_VERSION = "podfit.io/v1"
KIND = "UsageHistory"
FORMAT = 1
MAX_CONTAINERS = 64
EXPIRY_DAYS = 35
# Clocks differ. A time that is further ahead than this was not measured.
CLOCK_SLACK_SECONDS = 3600
# The amount of one millicore and of one MiB, in which measurements are counted.
UNITS = {CPU: 1, MEMORY: parse_quantity("1Mi")}

_READ_TIME = pydantic.TypeAdapter(pydantic.AwareDatetime).validate_python
Amount = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(parse_quantity)]
Time = Annotated[
    int,
    Field(ge=0),
    BeforeValidator(lambda time: time if type(time) is int else int(_READ_TIME(time).timestamp())),
    PlainSerializer(lambda time: datetime.fromtimestamp(time, UTC), return_type=datetime),
]


class HistoryError(ValueError):
    """The object is not a history that podfit could have written."""


class NewerFormatError(HistoryError):
    """A later release of podfit has written the object."""


class _Part(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(alias_generator=to_camel, serialize_by_alias=True)


class StoredSeries(_Part):
    """One container's use of one resource. See `Estimate` for the sizes that follow from it."""

    written: Amount | None = None
    written_at: Time
    measured: StrictInt = 0
    within: StrictInt = 0
    used: Amount = 0
    request: Amount = 0
    cautious: Amount = 0
    floor: Amount = 0
    limit: Amount = 0
    measurements: str

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if not 0 <= self.within <= self.measured <= RUNS_KEPT or (
            self.measured and not self.request
        ):
            raise ValueError("its size does not agree with its measurements")
        return self

    def spelt(self, resource: str) -> dict[str, Any]:
        fields = self.model_dump(mode="json", exclude_defaults=True)
        amounts = fields.keys() & {"written", "used", "request", "cautious", "floor", "limit"}
        return fields | {key: format_quantity(fields[key], resource) for key in amounts}


class StoredContainer(_Part):
    name: str = Field(max_length=63)
    cpu: StoredSeries | None = None
    memory: StoredSeries | None = None


class StoredHistory(_Part):
    format: Literal[1]
    workload: str
    service: StrictBool
    updated: Time
    containers: list[StoredContainer] = Field(max_length=MAX_CONTAINERS)

    def series(self) -> dict[tuple[str, str], StoredSeries]:
        """By container and resource."""
        return {
            (each.name, resource): series
            for each in self.containers
            for resource, series in ((CPU, each.cpu), (MEMORY, each.memory))
            if series
        }


def read_spec(manifest: Json) -> StoredHistory:
    """Raises HistoryError."""
    match spec := manifest.get("spec"):
        case {"format": int(version)} if version > FORMAT:
            cause = f"its format is newer than format {FORMAT}, which this podfit reads"
            raise NewerFormatError(cause)
    try:
        return StoredHistory.model_validate(spec)
    except pydantic.ValidationError as invalid:
        error = invalid.errors()[0]
        where, cause = ".".join(map(str, ("spec", *error["loc"]))), error["msg"]
        raise HistoryError(f"{where}: {cause.removeprefix('Value error, ')}") from None
