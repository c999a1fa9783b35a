"""The one cache of pods, which all jobs share."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from policies.core.model.parsing import UnreadableError
from policies.core.stored.pod import StoredPod
from webhook.cluster.api import Api, Object, Query
from webhook.cluster.watch import Watched
from webhook.controller.objects import read_ref
from webhook.runtime.logs import fields

log = logging.getLogger(__name__)

T = TypeVar("T")


class PodCache:
    """Watches pods once, and keeps of each pod only the summaries that the jobs make of it."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._readers: list[Callable[[StoredPod], Any]] = []
        self._on_remove: list[Callable[[Any], None]] = []
        self._query: Query | None = None

    def view(
        self,
        read: Callable[[StoredPod], T | None],
        query: Query | None = None,
        on_remove: Callable[[T], None] = lambda _last: None,
    ) -> Callable[[], list[T]]:
        """Register a job's reader before the watch starts. Returns what lists its summaries.

        `read` gets each version of every pod, and returns None for one that the job does not need.
        `query` narrows the watch, but only while no other job shares it. `on_remove` gets the last
        summary of a deleted pod. Both functions run in the watch's thread, on a standby too.
        """
        index = len(self._readers)
        self._query = None if self._readers else query
        self._readers.append(read)
        self._on_remove.append(on_remove)
        return lambda: [each[index] for each in self.watch.everything() if each[index] is not None]

    @cached_property
    def watch(self) -> Watched[tuple[Any, ...]]:
        watch: Watched[Any] = Watched(self._api, "/api/v1/pods", self._summarize, self._query)
        watch.on_remove = self._announce_removal
        return watch

    def _announce_removal(self, summaries: tuple[Any, ...]) -> None:
        for on_remove, last in zip(self._on_remove, summaries, strict=True):
            if last is not None:
                on_remove(last)

    def _summarize(self, manifest: Object) -> tuple[Any, ...] | None:
        """A pod that one job cannot read is still served to the others."""
        summaries, cause, stored = [], "", StoredPod(manifest)
        for read in self._readers:
            try:
                summaries.append(read(stored))
            except ValueError as error:
                summaries.append(None)
                cause = str(error)
        if any(each is not None for each in summaries):
            if cause:
                about = fields(pod=str(read_ref("Pod", manifest)), cause=cause)
                log.warning("a job leaves out a pod that it cannot read", extra=about)
            return tuple(summaries)
        if cause:
            raise UnreadableError(cause)
        return None
