"""The config file, and the engine that goes with its last good contents."""

import logging
from pathlib import Path

from policies.core.engine.review import Engine
from policies.core.settings.config import Config, ConfigError, read_config
from policies.core.settings.registry import Registry
from webhook.config.plugins import load_registry
from webhook.documents.load import DocumentError, parse_documents, read_file
from webhook.runtime.logs import fields

log = logging.getLogger(__name__)


def parse_config(content: bytes, source: str, registry: Registry) -> Config:
    documents = parse_documents(content, source, unique_keys=True)
    if len(documents) > 1:
        raise DocumentError(f"{source}: expected one document, found {len(documents)}")
    try:
        return read_config(documents[0].value if documents else None, registry)
    except ConfigError as error:
        raise DocumentError(f"{source}: {error}") from None


class ConfigFile:
    """Raises DocumentError if the file is bad at the start. Later, the last good one is kept."""

    def __init__(self, path: Path | None, registry: Registry) -> None:
        self._path = path
        self._content = read_file(path) if path else b""
        self._unconfirmed: bytes | None = None
        self.engine = Engine(registry, parse_config(self._content, str(path), registry))
        self.error: str | None = None

    def reload(self) -> None:
        """Contents are compared, since a ConfigMap changes by a swap of symbolic links."""
        if self._path is None:
            return
        try:
            content = read_file(self._path)
            # An editor's half-written file can be valid, so a change must be seen twice.
            if content not in (self._content, self._unconfirmed):
                self._unconfirmed = content
                return
            if content != self._content:
                registry = self.engine.registry
                self.engine = Engine(registry, parse_config(content, str(self._path), registry))
                self._content = content
                log.info("config reloaded")
            self.error = self._unconfirmed = None
        except DocumentError as error:
            if str(error) != self.error:
                log.error(
                    "config is invalid; the last good one stays", extra=fields(cause=str(error))
                )
            self.error = str(error)


def load_engine(path: Path | None) -> Engine:
    """With every installed policy. Raises DocumentError."""
    return ConfigFile(path, load_registry()).engine
