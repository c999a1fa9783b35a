"""Which history belongs to a workload."""

import hashlib
import re
from functools import lru_cache

_NOT_IN_A_NAME = re.compile(r"[^a-z0-9]+")


@lru_cache(maxsize=1024)
def history_name(workload: str) -> str:
    """For a `Kind/name`. A digest tells apart workloads that are spelt alike."""
    readable = _NOT_IN_A_NAME.sub("-", workload.lower())[:50].strip("-")
    digest = hashlib.sha256(workload.encode(errors="replace")).hexdigest()[:10]
    return f"{readable or 'workload'}-{digest}"
