"""Elects one leader through a Lease. Only local clocks are compared, so skew does no harm."""

import logging
import math
import secrets
import socket
import time

from policies.core.model.times import format_time
from webhook.cluster.api import Api, ApiError, Object
from webhook.controller import metrics
from webhook.controller.objects import CONFLICT, NOT_FOUND
from webhook.runtime.logs import fields

log = logging.getLogger(__name__)

# Shares of the Lease's duration: how long a renewal allows writes, and how long one call may take.
# They add up to 1, so even a write that starts at the last moment ends before another takes over.
_ACTING_SHARE = 2 / 3
_CALL_SHARE = 1 / 3
_RENEWAL_SHARE = 1 / 7


class LeaseLostError(Exception):
    """This instance no longer leads, so it may not change the cluster."""


class Lease:
    """This instance's claim to lead. It refuses writes unless it was renewed recently."""

    def __init__(self, api: Api, namespace: str, name: str, seconds: int) -> None:
        self.identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self.period = seconds * _RENEWAL_SHARE
        # Why the Lease could not be read or written at the last attempt.
        self.failure: str | None = "not read yet"
        self._api = api
        self._name = name
        self._path = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}"
        self._seconds = seconds
        self._timeout = seconds * _CALL_SHARE
        self._spec: Object = {}
        self._changed_at = time.monotonic()
        self._held_until = -math.inf
        self._resigned = False
        self._announced = False

    @property
    def held(self) -> bool:
        return not self._resigned and time.monotonic() < self._held_until

    def write(
        self, method: str, path: str, body: object, content_type: str = "application/json"
    ) -> Object:
        """Every change to the cluster goes through here. Raises LeaseLostError or ApiError."""
        if not self.held:
            raise LeaseLostError
        return self._api.request(
            method, path, body=body, content_type=content_type, timeout=self._timeout
        )

    def contend(self) -> None:
        """Renew the Lease, or take it if it is free. To be called every `period`."""
        try:
            self._take_if_free()
            self.failure = None
        except ApiError as error:
            if error.status != CONFLICT:
                self.failure = str(error)
                metrics.note_failure("lease", "cannot use the Lease", error)
        if self.held != self._announced:
            self._announced = self.held
            message = "leading" if self._announced else "no longer leading"
            log.info(message, extra=fields(identity=self.identity))

    def resign(self) -> None:
        """Refuse all further writes."""
        self._resigned = True

    def release(self) -> None:
        """Free the Lease, so that a standby need not wait. No write may be under way."""
        try:
            metadata = self._read()
            if self._spec.get("holderIdentity") == self.identity:
                self._put(metadata, self._spec | {"holderIdentity": None})
        except ApiError as error:
            metrics.note_failure("lease", "cannot release the Lease", error)

    def _take_if_free(self) -> None:
        started = time.monotonic()
        metadata = self._read()
        now = format_time(time.time(), "microseconds")
        spec = self._spec | {"renewTime": now, "leaseDurationSeconds": self._seconds}
        if (holder := self._spec.get("holderIdentity")) != self.identity:
            self._held_until = -math.inf
            duration = self._spec.get("leaseDurationSeconds") or self._seconds
            if holder and started < self._changed_at + duration:
                return
            spec["holderIdentity"], spec["acquireTime"] = self.identity, spec["renewTime"]
            spec["leaseTransitions"] = self._spec.get("leaseTransitions", -1) + 1
        self._put(metadata, spec)
        self._held_until = started + self._seconds * _ACTING_SHARE

    def _read(self) -> Object:
        """Note the Lease's spec, and return the metadata with which to replace it."""
        try:
            stored = self._api.get(self._path, timeout=self._timeout)
        except ApiError as error:
            if error.status != NOT_FOUND:
                raise
            # The holder of a deleted Lease may still be acting, so keep the last known spec.
            return {"name": self._name}
        self._observe(stored)
        metadata: Object = stored["metadata"]
        return metadata

    def _put(self, metadata: Object, spec: Object) -> None:
        # PUT creates a missing Lease, which lets RBAC name it, and never overwrites one unseen.
        body = {"metadata": metadata, "spec": spec}
        self._observe(self._api.request("PUT", self._path, body=body, timeout=self._timeout))

    def _observe(self, stored: Object) -> None:
        if (spec := stored.get("spec") or {}) != self._spec:
            self._spec, self._changed_at = spec, time.monotonic()
