"""Writing into a directory that may hold the user's own files, and their edits of an export."""

import copy
import itertools
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from policies.core.model.quantity import QuantityError
from webhook.documents.kubectl_yaml import dump_documents
from webhook.documents.load import load_documents, read_file
from webhook.runtime.errors import UserError

_HEADER = "# Written by podfit export. A later export adds to this file."
_ORIGIN = "# Measured on "
_BEGIN, _END = "<!-- podfit export: begin -->", "<!-- podfit export: end -->"
_COMMENT = re.compile(r"(?:^|\s)#")


class _YamlFile(NamedTuple):
    # The lines above the document.
    comments: list[str]
    document: dict[str, Any]
    as_found: dict[str, Any] | None = None
    has_other_comments: bool = False


class ExportDirectory:
    """Nothing is written until `save`, so a refusal leaves all as it was. Raises UserError."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._documents: dict[Path, _YamlFile] = {}
        self._texts: dict[Path, str] = {}
        self._origins: dict[Path, list[str]] = {}

    def has(self, path: Path) -> bool:
        return (self._root / path).exists()

    def require_absent(self, *paths: Path) -> None:
        for path in paths:
            if self.has(path):
                raise self._refusal(path, "was not written by podfit export")

    @contextmanager
    def editing(self, path: Path, empty: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        """The YAML document that an earlier export left there, or else a copy of `empty`."""
        if path not in self._documents:
            self._documents[path] = self._load(path) or _YamlFile(
                [_HEADER], copy.deepcopy(dict(empty))
            )
        try:
            yield self._documents[path].document
        except (AttributeError, KeyError, TypeError, QuantityError):
            raise self._refusal(path, "no longer has the shape that podfit gave it") from None

    def add_origin(self, path: Path, origin: str) -> None:
        """The file may change only if its sizes were measured on one of its origins."""
        self._origins.setdefault(path, []).append(f"{_ORIGIN}{origin}.")

    def set_section(self, path: Path, markdown: str) -> None:
        """Replaces podfit's part of a Markdown file, and keeps what stands before and after."""
        old = self._read(path) or ""
        found = re.fullmatch(f"(.*){_BEGIN}.*?{_END}(.*)", old, re.DOTALL)
        before, after = found.groups() if found else (old and f"{old}\n", "\n")
        self._texts[path] = f"{before}{_BEGIN}\n{markdown}\n{_END}{after}"

    def save(self) -> None:
        for path, (comments, document, as_found, has_other_comments) in self._documents.items():
            if document == as_found:
                continue
            if has_other_comments:
                raise self._refusal(
                    path, "has comments that would be lost; those at its top are kept"
                )
            lines = *self._with_origin(path, comments), dump_documents([document]).decode()
            self._texts[path] = "\n".join(lines)
        for path, text in self._texts.items():
            target = (self._root / path).resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            # A full disk must not leave half a file in place of a whole one.
            draft = target.with_name(f".{target.name}.podfit-draft")
            try:
                draft.write_bytes(text.encode())
                if target.exists():
                    shutil.copymode(target, draft)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)

    def _with_origin(self, path: Path, comments: list[str]) -> list[str]:
        origins = self._origins.get(path)
        if origins is None or any(line.rstrip() in origins for line in comments):
            return comments
        if any(line.startswith(_ORIGIN) for line in comments):
            raise UserError(
                f"{self._root / path} has the sizes of a workload with the same name and another "
                "UID, as in another cluster or namespace. Nothing was written: export to another "
                "directory, or if the workload was only created again, delete the file's line "
                f"'{_ORIGIN}...'"
            )
        after_header = comments.index(_HEADER) + 1
        return [*comments[:after_header], *origins, *comments[after_header:]]

    def _read(self, path: Path) -> str | None:
        if not self.has(path):
            return None
        try:
            return read_file(self._root / path).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise self._refusal(path, "is not text in UTF-8") from None

    def _load(self, path: Path) -> _YamlFile | None:
        if (text := self._read(path)) is None:
            return None
        lines = text.splitlines()
        top = list(
            itertools.takewhile(lambda line: line.strip() in ("", "---") or line[0] == "#", lines)
        )
        if _HEADER not in top:
            raise self._refusal(path, "was not written by podfit export")
        match load_documents(text.encode(), str(self._root / path)):
            case [dict() as document]:
                has_others = any(map(_COMMENT.search, lines[len(top) :]))
                return _YamlFile(top, document, copy.deepcopy(document), has_others)
        raise self._refusal(path, "no longer has the shape that podfit gave it")

    def _refusal(self, path: Path, cause: str) -> UserError:
        return UserError(
            f"{self._root / path} {cause}. Nothing was written: change or move that file, or "
            "export to another directory"
        )
