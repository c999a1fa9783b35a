"""Which history belongs to a pod."""

import hashlib
import re
from functools import lru_cache

from policies import Pod, workload_of

_NOT_IN_A_NAME = re.compile(r"[^a-z0-9]+")


def workload_name(pod: Pod) -> str:
    """`Kind/name`, as a history holds it."""
    return str(workload_of(pod))


@lru_cache(maxsize=1024)
def history_name(workload: str) -> str:
    """The name of the UsageHistory. A digest tells apart workloads that are spelt alike."""
    readable = _NOT_IN_A_NAME.sub("-", workload.lower())[:50].strip("-")
    digest = hashlib.sha256(workload.encode(errors="replace")).hexdigest()[:10]
    return f"{readable or 'workload'}-{digest}"
