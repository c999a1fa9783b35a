"""Real manifests from other projects, from the folder that `make test WORKLOADS=DIR` names."""

import os
from pathlib import Path

import pytest

from webhook.documents.load import load_objects

_NAMED = os.environ.get("WORKLOADS", "")
WORKLOADS = Path(_NAMED)

needs_workloads = pytest.mark.skipif(not _NAMED, reason="WORKLOADS names no folder of manifests")


def workload(path):
    return list(load_objects((WORKLOADS / path).read_bytes(), str(path)))
