"""From files to documents, and from documents to Kubernetes objects."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import orjson
import yaml

from policies.core.text import printable
from webhook.documents.kubectl_yaml import Loader
from webhook.documents.scalars import json_number
from webhook.runtime.errors import UserError

# A dump of 10,000 pods is about 100 MiB, and `explain` needs ten times its input in memory.
MAX_FILE_BYTES = 128 * 2**20
# The deepest CRDs in use nest some 40 levels.
MAX_DEPTH = 128
HELM_ADVICE = "this looks like an unrendered Helm template; pass it through `helm template` first"

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_NOT_SPACE = re.compile(r"\S")
_LONE_SURROGATE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)
# Common reasons for a syntax error, as they show on the line that fails or just before it.
_SLIPS = {
    r"^ *\t.*\Z": "it is indented with a tab, and YAML allows only spaces",
    r"^[ -]*\xa0|^[^:\n]*:\xa0": "it has a no-break space (U+00A0) where a plain one belongs",
    r"^```": "it has a Markdown code fence; remove that line",
    r"^//": "it has a // comment, which neither JSON nor YAML allows",
}
_HELM_ACTION = r"(?m)^ *\{\{|\{\{-? *(?:\$?\.(?:Values|Release|Chart)\b|include |template |toYaml )"


class DocumentError(UserError, ValueError):
    """A file cannot be read. The message names the place and the cause, on one line."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class Document(NamedTuple):
    value: Any
    # File, document and line, for messages.
    place: str


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path))
    except OSError as error:
        raise DocumentError(f"{path}: {error.strerror}") from None


def read_stream(stream: BinaryIO, source: str) -> bytes:
    if len(content := stream.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise DocumentError(f"{source}: it is larger than {MAX_FILE_BYTES // 2**20} MiB; split it")
    return content


def parse_documents(content: bytes, source: str, *, unique_keys: bool = False) -> list[Document]:
    """The documents in a file, without the empty ones. `unique_keys` refuses a repeated key."""
    try:
        # Files that were joined keep their byte order marks.
        text = content.decode(json.detect_encoding(content)).replace("\n\ufeff", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        cause = f"it is not {error.encoding.upper()} text; save it as UTF-8"
        raise DocumentError(f"{source}: line {line}: {cause}") from None
    if unique_keys or not re.match(r'\s*\{\s*"', text) or "\n---" in text:
        return _collect(_yaml_values(text, unique_keys), text, source)
    try:
        return _collect(_json_values(text), text, source)
    except DocumentError:
        # kubectl also takes YAML that merely starts like JSON.
        with suppress(DocumentError):
            return _collect(_yaml_values(text, unique_keys), text, source)
        raise


def _yaml_values(text: str, unique_keys: bool) -> Iterator[tuple[int, Any]]:
    loader: Any = Loader(text, unique_keys=unique_keys)
    while loader.check_node():
        node = loader.get_node()
        loader.peek_event()  # Stray text after a document is that document's error.
        yield node.start_mark.line + 1, node.value


def _json_values(text: str) -> Iterator[tuple[int, Any]]:
    """kubectl takes any number of values in a row, and replaces half a surrogate pair."""
    text = _LONE_SURROGATE.sub(lambda match: r"\ufffd" if match[1] else match[0], text)
    decoder = json.JSONDecoder(
        parse_float=json_number,
        parse_int=lambda digits: int(digits) if len(digits) < 20 else json_number(digits),
        parse_constant=json_number,
    )
    line, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        value, end = decoder.raw_decode(text, start := found.start())
        yield line, value


def _collect(values: Iterator[tuple[int, Any]], text: str, source: str) -> list[Document]:
    documents: list[Document] = []
    try:
        for line, value in values:
            _check_depth([value])
            if value is not None:
                place = f"{source}: document {len(documents) + 1}, line {line}"
                documents.append(Document(value, place))
    except (ValueError, yaml.YAMLError, RecursionError, orjson.JSONEncodeError) as error:
        advice = f" ({HELM_ADVICE})" if re.search(_HELM_ACTION, text) else ""
        place = f"{source}: document {len(documents) + 1}"
        raise DocumentError(f"{place}{_line_and_cause(error, text)}{advice}") from None
    return documents


def _check_depth(level: list[Any]) -> None:
    for _ in range(MAX_DEPTH + 1):
        if not (nested := [each for each in level if isinstance(each, dict | list)]):
            return
        level = [v for each in nested for v in (each.values() if type(each) is dict else each)]
    raise RecursionError


def _line_and_cause(error: Exception, text: str) -> str:
    match error:
        case RecursionError() | orjson.JSONEncodeError():
            return f": {_TOO_DEEP}"
        case json.JSONDecodeError():
            cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
            return f", line {error.lineno}: not valid JSON: {cause} at column {error.colno}"
        case yaml.reader.ReaderError():
            line = text.encode().count(b"\n", 0, error.position) + 1
            return f", line {line}: YAML does not allow the character {error.character:#x}"
        case yaml.MarkedYAMLError(problem=str(cause), problem_mark=mark) if mark:
            recent = "\n".join(text.split("\n", mark.line + 1)[: mark.line + 1][-3:])
            for pattern, slip in _SLIPS.items():
                if found := re.search(pattern, recent, re.MULTILINE):
                    line = mark.line + 1 - recent.count("\n", found.start())
                    return f", line {line}: {slip}"
            if "nesting depth" in cause:
                cause = _TOO_DEEP
            elif error.context_mark:
                start = error.context_mark.line + 1
                cause = f"not valid YAML: {cause} {error.context} from line {start}"
            return f", line {mark.line + 1}: {cause}"
    return f": {error}"


def load_documents(content: bytes, source: str) -> list[Any]:
    return [each.value for each in parse_documents(content, source)]


def load_objects(content: bytes, source: str) -> Iterator[dict[str, Any]]:
    for document in parse_documents(content, source):
        yield from objects_in(*document)


def objects_in(value: object, place: str) -> Iterator[dict[str, Any]]:
    """The Kubernetes objects in a document, with Lists opened. They are not copies."""
    if not isinstance(value, dict):
        shape = "a list" if isinstance(value, list) else "a single value"
        raise DocumentError(f"{place}: it is {shape}, not a Kubernetes object")
    kind = value.get("kind")
    if not kind or not isinstance(kind, str):
        raise DocumentError(f"{place}: it has no `kind`, so it is not a Kubernetes object")
    if not kind.endswith("List") or "items" not in value:
        yield value
        return
    if not isinstance(items := value["items"] or [], list):
        raise DocumentError(f"{place}: `items` is not a list")
    for number, item in enumerate(items, start=1):
        # The API server leaves the kind out of the items of a PodList.
        if isinstance(item, dict) and kind != "List":
            item.setdefault("apiVersion", value.get("apiVersion"))
            item.setdefault("kind", kind.removesuffix("List"))
        yield from objects_in(item, f"{place}, item {number}")
