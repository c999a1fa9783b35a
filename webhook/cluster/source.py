"""The one interface behind which the server finds a pod's surroundings."""

from typing import Protocol

from policies.core.pod import Json
from policies.core.surroundings import Surroundings


class UnavailableError(Exception):
    """The surroundings are not known well enough to change a pod safely."""


class Source(Protocol):
    """Deadlines are on the clock of `time.monotonic`."""

    def start(self) -> None: ...

    def unready(self) -> list[str]:
        """What stands between this source and being ready."""

    async def surroundings(self, namespace: str, deadline: float) -> Surroundings:
        """Raises UnavailableError."""

    async def task_run(self, namespace: str, owner: Json, deadline: float) -> Json | None:
        """The TaskRun that an owner reference points at, or None if it cannot be read."""
