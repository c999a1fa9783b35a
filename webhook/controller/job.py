"""What a job of the controller is, and what it is given."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from webhook.cluster.api import Api
from webhook.cluster.watch import Watched
from webhook.controller.events import Events
from webhook.controller.lease import Lease
from webhook.controller.pods import PodCache


class Shared(NamedTuple):
    """Jobs read through `api` and `pods`, and write through `lease` and `events`."""

    api: Api
    lease: Lease
    pods: PodCache
    events: Events


class Job(Protocol):
    """Work that the leader repeats every `interval` seconds, in a thread of its own."""

    interval: float
    # What the job watches besides pods, which it takes from the PodCache.
    watches: Sequence[Watched[Any]] = ()

    def step(self) -> None:
        """Do one pass. Called only while this instance leads and the caches are current."""

    def stand_by(self) -> None:
        """Called at all other times, to zero gauges and drop what another leader may outdate."""
