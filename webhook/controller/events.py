"""Events on pods, workloads and nodes, for `kubectl describe`."""

import time

from policies.core.model.times import format_time
from policies.core.text import printable, shortened
from webhook.cluster.api import ApiError, Object
from webhook.controller import metrics
from webhook.controller.lease import Lease
from webhook.controller.objects import CONFLICT, Ref

_MAX_MESSAGE = 1000
_REPEAT_SECONDS = 600


class Events:
    """Writes Events for one job's thread. A failure to write one is logged, and never raised."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._warned_at: dict[tuple[str, str, str], float] = {}

    def note(self, about: Ref, reason: str, message: str) -> None:
        self._create(about, "Normal", reason, message)

    def warn(self, about: Ref, reason: str, message: str) -> None:
        """Failed actions are retried, so the same warning is written at most every ten minutes."""
        now, key = time.monotonic(), (about.uid, reason, message)
        self._warned_at = {k: at for k, at in self._warned_at.items() if now - at < _REPEAT_SECONDS}
        if key not in self._warned_at:
            self._warned_at[key] = now
            self._create(about, "Warning", reason, message)

    def note_once(self, name: str, about: Object, reason: str, message: str) -> bool:
        """`about` is an object reference. Returns False if an Event of this name exists."""
        return self._write({"name": name}, about, "Normal", reason, message)

    def _create(self, about: Ref, severity: str, reason: str, message: str) -> None:
        metadata = {"generateName": f"{about.name[:200].rstrip('.-')}-"}
        self._write(metadata, {"apiVersion": "v1", **about._asdict()}, severity, reason, message)

    def _write(
        self, metadata: Object, about: Object, severity: str, reason: str, message: str
    ) -> bool:
        now = format_time(time.time())
        event = {
            "metadata": metadata,
            "involvedObject": about,
            "type": severity,
            "reason": reason,
            "message": shortened(printable(message), _MAX_MESSAGE),
            "source": {"component": "podfit-controller"},
            "reportingInstance": self._lease.identity,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        # Events about a node belong in `default`.
        path = f"/api/v1/namespaces/{about['namespace'] or 'default'}/events"
        try:
            self._lease.write("POST", path, event)
        except ApiError as error:
            if error.status == CONFLICT:
                return False
            subject = "{namespace}/{name}".format_map(about).lstrip("/")
            metrics.note_failure("event", "cannot write an event", error, about=subject)
        return True
