"""JSON as kubectl reads it: any number of values, one after another."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from policies.core.text import quoted
from webhook.documents.errors import MAX_DEPTH, TOO_DEEP, ParseError
from webhook.documents.scalars import json_number

_NOT_SPACE = re.compile(r"\S")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def read_json(text: str, *, unique_keys: bool) -> Iterator[tuple[int, Any]]:
    """Each value with the line that it starts on. Raises ParseError."""
    decoder = json.JSONDecoder(
        parse_float=_number,
        parse_int=lambda digits: int(digits) if len(digits) < 20 else _number(digits),
        parse_constant=_number,
        object_pairs_hook=_unique if unique_keys else None,
    )
    line, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
            yield line, _checked(value, 0)
        except json.JSONDecodeError as error:
            cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
            raise ParseError(
                f"not valid JSON: {cause} at column {error.colno}", error.lineno
            ) from None
        except RecursionError:
            raise ParseError(TOO_DEEP, line) from None
        except ValueError as error:
            raise ParseError(str(error), line) from None


def _number(text: str) -> int | float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{quoted(text)} is not a number that JSON has; quote it")
    return json_number(number)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {quoted(key)} appears twice")
    return dict(pairs)


def _checked(value: Any, depth: int) -> Any:
    """Within the depth limit, and with half a surrogate pair replaced, as Go does it."""
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if not isinstance(value, dict | list):
        return value
    if depth >= MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if isinstance(value, list):
        return [_checked(item, depth + 1) for item in value]
    return {_checked(key, depth): _checked(item, depth + 1) for key, item in value.items()}
