"""The kinds of value that a setting can take. Each can be spelt as a label value."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from policies.core.model.quantity import ONE, parse_quantity
from policies.core.model.times import read_duration
from policies.core.text import quoted

_NUMBER = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})?|\.[0-9]{1,9}")


@dataclass(frozen=True)
class Spelling:
    """Annotates a type with how to read it from a label, and how to describe that."""

    description: str
    parse: Callable[[str], object]

    def __get_pydantic_core_schema__(
        self, _type: Any, _handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(lambda value: self.parse(str(value)))


def _number(description: str, accepts: Callable[[Fraction], bool]) -> Spelling:
    def parse(text: str) -> Fraction:
        if _NUMBER.fullmatch(text) and accepts(number := Fraction(text)):
            return number
        raise ValueError(f"{quoted(text)} is not {description}")

    return Spelling(description, parse)


def parse_cpu(text: str) -> int:
    amount = parse_quantity(text)
    # The grammar allows 500M and 1Gi of CPU, which nobody means.
    if amount <= 0 or text[-1] in "kMGTPEi":
        raise ValueError(f"{quoted(text)} is not an amount of CPU above 0, such as 250m or 2")
    return amount


def parse_bytes(text: str) -> int:
    amount = parse_quantity(text)
    if amount > 0 and text.endswith("m"):
        raise ValueError(
            f"{quoted(text)} counts thousandths of a byte, did you mean {text[:-1]}Mi?"
        )
    if amount <= 0:
        raise ValueError(f"{quoted(text)} is not a size above 0, such as 128Mi")
    return -(-amount // ONE) * ONE


def parse_seconds(text: str) -> int:
    return math.ceil(read_duration(text))


def _ratio_or_none(text: str) -> object:
    return "none" if text.lower() == "none" else _RATIO.parse(text)


_RATIO = _number("a number of 1 or more", lambda number: number >= 1)

Ratio = Annotated[Fraction, _RATIO]
RatioOrNone = Annotated[
    Fraction | Literal["none"], Spelling(f"{_RATIO.description}, or none", _ratio_or_none)
]
Number = Annotated[Fraction, _number("a number above 0", lambda number: number > 0)]
Share = Annotated[Fraction, _number("a number above 0, up to 1", lambda number: 0 < number <= 1)]
Percent = Annotated[
    Fraction, _number("a number above 0, up to 100", lambda number: 0 < number <= 100)
]
ShareOrZero = Annotated[Fraction, _number("a number from 0 to 1", lambda number: number <= 1)]
PercentOrZero = Annotated[Fraction, _number("a number from 0 to 100", lambda number: number <= 100)]
Cpu = Annotated[int, Spelling("CPU, such as 250m", parse_cpu)]
Bytes = Annotated[int, Spelling("a size, such as 128Mi", parse_bytes)]
Seconds = Annotated[int, Spelling("a duration, such as 90s", parse_seconds)]


def format_number(number: Fraction) -> str:
    return f"{number.numerator / number.denominator:.12g}"
