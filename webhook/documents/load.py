"""From bytes to documents."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml


class DocumentError(ValueError):
    """A file cannot be read. The message names the place and the cause, on one line."""


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DocumentError(f"{path}: {error.strerror}") from None


def load_documents(content: bytes, source: str) -> list[Any]:
    """The YAML or JSON documents in a file, without the empty ones."""
    try:
        return [each for each in yaml.load_all(content, yaml.CSafeLoader) if each is not None]
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}:" if error.problem_mark else ""
        raise DocumentError(f"{source}:{line} {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise DocumentError(f"{source}: {' '.join(str(error).split())}") from None


def load_objects(content: bytes, source: str) -> Iterator[dict[str, Any]]:
    """The Kubernetes objects in a file, with Lists opened."""
    for number, document in enumerate(load_documents(content, source), start=1):
        is_list = isinstance(document, dict) and str(document.get("kind")).endswith("List")
        for item in (document.get("items") or ()) if is_list else (document,):
            if not isinstance(item, dict) or not isinstance(item.get("kind"), str):
                raise DocumentError(f"{source}: document {number} is not a Kubernetes object")
            yield item
