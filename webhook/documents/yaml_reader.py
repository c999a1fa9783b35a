"""YAML as kubectl reads it, built from libyaml's events.

PyYAML's own composer overflows the C stack on deep input, and has no bound on aliases.
"""

import base64
import copy
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from policies.core.text import quoted
from webhook.documents.errors import MAX_ALIASED_VALUES, MAX_DEPTH, TOO_DEEP, ParseError
from webhook.documents.scalars import Scalar, resolve

_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = frozenset(_TAG + name for name in ("int", "float", "bool", "null"))
# Long text counts as several values, or a few aliases of it could fill the memory.
_CHARACTERS_PER_VALUE = 64
# What to look for, over how many lines: some slips trip the parser only a little later.
_SLIPS = (
    (r"^ *\t", 1, "it is indented with a tab, and YAML allows only spaces"),
    (r"^[ -]*\xa0|^[^:]*:\xa0", 3, "it has a no-break space (U+00A0) where a plain one belongs"),
    (r"^```", 1, "it has a Markdown code fence; remove that line"),
    (r"^//", 3, "it has a // comment, which neither JSON nor YAML allows"),
)


class _Anchored(NamedTuple):
    value: Any
    size: int
    height: int


def read_yaml(text: str, *, unique_keys: bool) -> Iterator[tuple[int, Any]]:
    """Each document with the line that it starts on. Raises ParseError."""
    try:
        yield from _Reader(text, unique_keys).documents()
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise ParseError(f"YAML does not allow the character {error.character:#x}", line) from None


def _explained(error: yaml.MarkedYAMLError, text: str) -> ParseError:
    index = error.problem_mark.line if error.problem_mark else 0
    lines = text.split("\n", index + 1)[: index + 1]
    for pattern, reach, slip in _SLIPS:
        for back, line in enumerate(reversed(lines[-reach:])):
            if re.search(pattern, line):
                return ParseError(slip, len(lines) - back)
    cause = str(error.problem)
    # libyaml scans ahead, and so may reach its own limit before we reach ours.
    if "nesting depth" in cause:
        return ParseError(TOO_DEEP, index + 1)
    if error.context and error.context_mark and error.context_mark.line != index:
        cause += f" {error.context} from line {error.context_mark.line + 1}"
    return ParseError(f"not valid YAML: {cause}", index + 1)


class _Reader:
    def __init__(self, text: str, unique_keys: bool) -> None:
        self._parser: Any = yaml.CBaseLoader(text)
        self._next = self._parser.get_event
        self._unique_keys = unique_keys
        self._anchors: dict[str, _Anchored] = {}
        self._size = self._aliased = self._deepest = 0

    def documents(self) -> Iterator[tuple[int, Any]]:
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                first = self._next()
                value = self._value(first, 0)
                # Look past its end: what follows a stray scalar is this document's fault.
                self._next()
                self._parser.peek_event()
                yield _line(first), value

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._expand(event, depth)
        if event.anchor is None:
            return self._build(event, depth)
        size, deepest, self._deepest = self._size, self._deepest, depth
        value = self._build(event, depth)
        self._anchors[event.anchor] = _Anchored(value, self._size - size, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _build(self, event: Any, depth: int) -> Any:
        self._size += 1
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value) // _CHARACTERS_PER_VALUE
            return _scalar(event)
        self._descend(event, depth + 1)
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(depth + 1)
        items = []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            items.append(self._value(event, depth + 1))
        return items

    def _descend(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise ParseError(TOO_DEEP, _line(event))
        self._deepest = max(self._deepest, depth)

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        written = set()
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key = _key(self._value(event, depth), event)
            value = self._value(self._next(), depth)
            if key == "<<" and not getattr(event, "style", None):
                mapping |= _merged(value, event)
                continue
            # kubectl would keep the last object, and lose the others without a word.
            if key in written and (depth, key) == (1, "kind"):
                raise ParseError("`kind` appears twice; put `---` between objects", _line(event))
            if key in written and self._unique_keys:
                raise ParseError(f"the key {quoted(key)} appears twice", _line(event))
            written.add(key)
            mapping[key] = value
        return mapping

    def _expand(self, event: Any, depth: int) -> Any:
        if (anchored := self._anchors.get(event.anchor)) is None:
            cause = f"the alias {quoted('*' + event.anchor)} has no anchor earlier in its document"
            raise ParseError(cause, _line(event))
        self._size += anchored.size
        self._aliased += anchored.size
        if self._aliased > MAX_ALIASED_VALUES:
            cause = f"aliases expand to more than {MAX_ALIASED_VALUES:,} values"
            raise ParseError(cause, _line(event))
        self._descend(event, depth + anchored.height)
        # A copy, so that resizing one container does not resize those that share its anchor.
        return copy.deepcopy(anchored.value)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _scalar(event: Any) -> Scalar:
    text: str = event.value
    if event.tag == _TAG + "binary":
        try:
            return base64.b64decode(text).decode(errors="replace")
        except ValueError:
            raise ParseError("a !!binary value is not base64", _line(event)) from None
    if event.tag not in _TYPED_TAGS and (event.tag or event.style):
        return text
    value = resolve(text)
    if isinstance(value, float) and not math.isfinite(value):
        raise ParseError(f"{quoted(text)} is not a number that JSON has; quote it", _line(event))
    return value


def _key(value: object, event: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int | float):
        return str(value).lower()
    raise ParseError("a key must be text or a number", _line(event))


def _merged(value: object, event: Any) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for each in reversed(value) if isinstance(value, list) else (value,):
        if not isinstance(each, dict):
            raise ParseError("`<<` takes a mapping, or a list of them", _line(event))
        merged |= each
    return merged
