"""From files to documents, and from documents to Kubernetes objects."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from webhook.documents.errors import HELM_ADVICE, MAX_FILE_BYTES, DocumentError, ParseError
from webhook.documents.json_reader import read_json
from webhook.documents.yaml_reader import read_yaml

__all__ = [
    "Document",
    "DocumentError",
    "load_documents",
    "load_objects",
    "parse_documents",
    "read_file",
    "read_stream",
]

_JSON_START = re.compile(r'\s*\{\s*"')
_SEPARATOR = re.compile(r"^---", re.MULTILINE)
_HELM_ACTION = re.compile(
    r"^ *\{\{|\{\{-? *(?:\$?\.(?:Values|Release|Chart)\b|include |template |toYaml )", re.MULTILINE
)
_CHUNK_BYTES = 2**20


class Document(NamedTuple):
    value: Any
    # File, document and line, for messages.
    place: str

    def objects(self) -> Iterator[dict[str, Any]]:
        """The Kubernetes objects in it, with Lists opened. They are not copies."""
        return _objects(self.value, self.place)


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise _too_large(str(path))
            return read_stream(file, str(path))
    except OSError as error:
        raise DocumentError(f"{path}: {error.strerror}") from None


def read_stream(stream: BinaryIO, source: str) -> bytes:
    content = bytearray()
    while chunk := stream.read(_CHUNK_BYTES):
        content += chunk
        if len(content) > MAX_FILE_BYTES:
            raise _too_large(source)
    return bytes(content)


def _too_large(source: str) -> DocumentError:
    return DocumentError(f"{source}: it is larger than {MAX_FILE_BYTES // 2**20} MiB; split it")


def parse_documents(content: bytes, source: str, *, unique_keys: bool = False) -> list[Document]:
    """The YAML or JSON documents in a file, without the empty ones."""
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        cause = f"it is not {error.encoding.upper()} text; save it as UTF-8"
        raise DocumentError(f"{source}: line {line}: {cause}") from None
    # Files that were joined keep their byte order marks.
    text = text.replace("\n\ufeff", "\n")
    if not _JSON_START.match(text) or _SEPARATOR.search(text):
        return _parse(read_yaml, text, source, unique_keys)
    try:
        return _parse(read_json, text, source, unique_keys)
    except DocumentError as not_json:
        # kubectl also takes YAML that merely starts like JSON.
        try:
            return _parse(read_yaml, text, source, unique_keys)
        except DocumentError:
            raise not_json from None


def _parse(
    read: Callable[..., Iterator[tuple[int, Any]]], text: str, source: str, unique_keys: bool
) -> list[Document]:
    documents: list[Document] = []

    def place(line: int) -> str:
        return f"{source}: document {len(documents) + 1}, line {line}"

    try:
        for line, value in read(text, unique_keys=unique_keys):
            if value is not None:
                documents.append(Document(value, place(line)))
    except ParseError as error:
        advice = f" ({HELM_ADVICE})" if _HELM_ACTION.search(text) else ""
        raise DocumentError(f"{place(error.line)}: {error}{advice}") from None
    return documents


def load_documents(content: bytes, source: str, *, unique_keys: bool = False) -> list[Any]:
    """With `unique_keys` a repeated key is an error; to kubectl, the last one wins."""
    return [each.value for each in parse_documents(content, source, unique_keys=unique_keys)]


def load_objects(content: bytes, source: str) -> Iterator[dict[str, Any]]:
    """The Kubernetes objects in a file, with Lists opened."""
    for document in parse_documents(content, source):
        yield from document.objects()


def _objects(value: object, place: str) -> Iterator[dict[str, Any]]:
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
        yield from _objects(item, f"{place}, item {number}")
