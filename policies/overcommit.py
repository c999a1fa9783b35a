from policies import (
    CPU,
    MEMORY,
    Container,
    Context,
    Number,
    Percent,
    Plan,
    Pod,
    Policy,
    Settings,
    format_number,
    parse_quantity,
    scale_down,
    setting,
)

_CORE, _MIB, _GIB = map(parse_quantity, ("1", "1Mi", "1Gi"))


class OvercommitSettings(Settings):
    cpu_limit_per_gib: Number | None = setting(
        None, "Sets the CPU limit to this many cores per GiB of memory limit, replacing any."
    )
    cpu: Percent | None = setting(None, "Sets the CPU request to this percentage of the limit.")
    memory: Percent | None = setting(
        None, "Sets the memory request to this percentage of the limit, in whole MiB."
    )


class Overcommit(Policy):
    """Sets requests to a percentage of limits, so that nodes hold more pods.

    This is what OpenShift's ClusterResourceOverride does, per namespace. Requests are rounded
    down, and may be raised as well as lowered. A container with no limit is left alone, and a
    request of 0 stays 0. A Guaranteed pod becomes Burstable: that is the point.

    **Example.** With `cpu-limit-per-gib` 2, `cpu` 25 and `memory` 50, a memory limit of 16Gi gives
    a CPU limit of 32 and requests of 8 CPUs and 8Gi.

    **When it can hurt.** Pods that use their limits at the same time are throttled, or evicted
    for memory. An autoscaler on utilisation divides by the request, so it scales up sooner.
    """

    name = "overcommit"
    order = 300
    qos = "demote"
    settings: OvercommitSettings

    def propose(self, pod: Pod, context: Context, plan: Plan) -> None:
        percents = {CPU: self.settings.cpu, MEMORY: self.settings.memory}
        for container in pod.containers:
            limits = {
                CPU: self._cpu_limit(container, plan),
                MEMORY: container.limit(MEMORY),
            }
            for resource, percent in percents.items():
                if percent and (limit := limits[resource]) and container.request(resource) != 0:
                    request = scale_down(limit, percent / 100, resource)
                    if resource == MEMORY and request >= _MIB:
                        request -= request % _MIB
                    why = f"{format_number(percent)}% of the limit"
                    plan.set_request(container, resource, min(request, limit), why)

    def _cpu_limit(self, container: Container, plan: Plan) -> int | None:
        cores, memory = self.settings.cpu_limit_per_gib, container.limit(MEMORY)
        if not (cores and memory):
            return container.limit(CPU)
        limit = scale_down(memory, cores * _CORE / _GIB, CPU)
        return plan.set_limit(
            container, CPU, limit, f"{format_number(cores)} per GiB of memory limit"
        )
