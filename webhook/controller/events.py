"""Events on pods and nodes, for `kubectl describe`."""

import time
from typing import Literal

from policies.core.text import printable, shortened
from webhook.cluster.api import ApiError
from webhook.controller import metrics
from webhook.controller.lease import Lease
from webhook.controller.objects import Ref, now_text

_COMPONENT = "podfit-controller"
_MAX_MESSAGE = 1000
_REPEAT_SECONDS = 600


class Events:
    """For one thread. An event that cannot be written is logged, and holds up nothing."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._warned_at: dict[tuple[str, str, str], float] = {}

    def note(self, about: Ref, reason: str, message: str) -> None:
        self._create(about, "Normal", reason, message)

    def warn(self, about: Ref, reason: str, message: str) -> None:
        """What goes wrong is retried, so the same warning is repeated only now and then."""
        now, key = time.monotonic(), (about.uid, reason, message)
        self._warned_at = {k: at for k, at in self._warned_at.items() if now - at < _REPEAT_SECONDS}
        if key not in self._warned_at:
            self._warned_at[key] = now
            self._create(about, "Warning", reason, message)

    def _create(
        self, about: Ref, severity: Literal["Normal", "Warning"], reason: str, message: str
    ) -> None:
        now = now_text()
        event = {
            "metadata": {"generateName": f"{about.name[:200].rstrip('.-')}-"},
            "involvedObject": {"apiVersion": "v1", **about._asdict()},
            "type": severity,
            "reason": reason,
            "message": shortened(printable(message), _MAX_MESSAGE),
            "source": {"component": _COMPONENT},
            "reportingInstance": self._lease.identity,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        # Events about a node belong in `default`.
        path = f"/api/v1/namespaces/{about.namespace or 'default'}/events"
        try:
            self._lease.write("POST", path, event)
        except ApiError as error:
            metrics.note_failure("event", "cannot write an event", error, about=str(about))
