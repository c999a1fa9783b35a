"""A Job that was created with `generateName`, of which its pods show only the result."""

import re

from policies.core.model.pod import Pod
from policies.core.model.workload import Workload, owner_of
from policies.core.systems.system import RANDOM, System, typed_suffix

# Five digits are rather the number of a shard or a port.
_GENERATED = re.compile(rf"(.+-)(?![0-9]{{5}}){RANDOM}{{5}}")


class GeneratedJob(System):
    # Other systems make such Jobs too, and know better what they are.
    order = 90
    controllers = ("Job",)

    def workload(self, pod: Pod) -> Workload | None:
        kind, name = owner_of(pod)
        if kind != "Job" or not (generated := _GENERATED.fullmatch(name)) or typed_suffix(name):
            return None
        # The star keeps these apart from a Job that has just the first part as its name.
        return Workload("Job", f"{generated[1]}*")
