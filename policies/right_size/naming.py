"""Which history belongs to a pod."""

import hashlib
import re
from functools import lru_cache

from policies import Pod, workload_of

WORKLOAD_ANNOTATION = "podfit.io/workload"
_LONGEST_WORKLOAD = 320
_NOT_IN_A_NAME = re.compile(r"[^a-z0-9]+")


def workload_name(pod: Pod) -> str:
    """`Kind/name`. The pods that share an annotation have the kind `Workload`."""
    named = pod.annotations.get(WORKLOAD_ANNOTATION, "").strip()
    name = f"Workload/{named}" if named else str(workload_of(pod))
    return name if len(name) <= _LONGEST_WORKLOAD else f"{name[:200]}...{_digest(name)}"


@lru_cache(maxsize=1024)
def history_name(workload: str) -> str:
    """The name of the UsageHistory. A digest tells apart workloads that are spelt alike."""
    readable = _NOT_IN_A_NAME.sub("-", workload.lower())[:50].strip("-")
    return f"{readable or 'workload'}-{_digest(workload)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]
