from policies import (
    CPU,
    MEMORY,
    Bytes,
    Container,
    Context,
    Cpu,
    Number,
    Percent,
    Plan,
    Pod,
    Policy,
    Settings,
    format_number,
    format_quantity,
    parse_quantity,
    scale_down,
    setting,
)

_CORE, _MIB, _GIB = map(parse_quantity, ("1", "1Mi", "1Gi"))
_MIN = "Raises a request to at least this, or to its limit if that is lower."
_MAX = "Lowers a request to at most this, even one that has no limit."


class OvercommitSettings(Settings):
    cpu_limit_per_gib: Number | None = setting(
        None, "Sets the CPU limit to this many cores per GiB of memory limit, replacing any."
    )
    cpu: Percent | None = setting(None, "Sets the CPU request to this percentage of the limit.")
    memory: Percent | None = setting(
        None, "Sets the memory request to this percentage of the limit, in whole MiB."
    )
    raise_: bool = setting("true", "With `false`, a request is only ever lowered.")
    cpu_min: Cpu | None = setting(None, _MIN)
    cpu_max: Cpu | None = setting(None, _MAX)
    memory_min: Bytes | None = setting(None, _MIN)
    memory_max: Bytes | None = setting(None, _MAX)


class Overcommit(Policy):
    """Sets requests to a percentage of limits, so that nodes hold more pods.

    This is what OpenShift's ClusterResourceOverride does, per namespace. Requests are rounded
    down, and may be raised as well as lowered. Only `cpu-max` and `memory-max` apply to a
    container with no limit, and a request of 0 stays 0. A Guaranteed pod becomes Burstable.

    **Example.** With `cpu-limit-per-gib` 2, `cpu` 25 and `memory` 50, a memory limit of 16Gi gives
    a CPU limit of 32 and requests of 8 CPUs and 8Gi.

    **When it can hurt.** Pods that use their limits at the same time are throttled, or evicted
    for memory. With `keep-autoscaled=false`, an autoscaler on utilisation scales up sooner.
    """

    name = "overcommit"
    order = 300
    qos = "demote"
    settings: OvercommitSettings

    def propose(self, pod: Pod, context: Context, plan: Plan) -> None:
        for container in pod.containers:
            self._set_request(container, CPU, self._cpu_limit(container, plan), plan)
            self._set_request(container, MEMORY, container.limit(MEMORY), plan)

    def _set_request(
        self, container: Container, resource: str, limit: int | None, plan: Plan
    ) -> None:
        percent, least, most = (
            getattr(self.settings, resource + suffix) for suffix in ("", "_min", "_max")
        )
        current = container.request(resource)
        if current == 0:
            return
        request, why = current or 0, "as written"
        if percent and limit:
            request, why = (
                scale_down(limit, percent / 100, resource),
                f"{format_number(percent)}% of the limit",
            )
            if resource == MEMORY and request >= _MIB:
                request -= request % _MIB
        if limit and least and request < least:
            request = min(least, limit)
            why = f"{why}, but at least {format_quantity(request, resource)}"
        if most and request > most:
            request, why = most, f"at most {format_quantity(most, resource)}"
        if request > (current or 0) and not self.settings.raise_:
            plan.withhold(
                "overcommit.raise is false", f"requests.{resource}", container, warn=False
            )
        elif request:
            plan.set_request(container, resource, request, why)

    def _cpu_limit(self, container: Container, plan: Plan) -> int | None:
        cores, memory = self.settings.cpu_limit_per_gib, container.limit(MEMORY)
        if not (cores and memory):
            return container.limit(CPU)
        if memory < _MIB:
            why = "the memory limit is under 1Mi, which is probably a mistake in its unit"
            plan.withhold(why, "limits.cpu", container)
            return container.limit(CPU)
        limit = scale_down(memory, cores * _CORE / _GIB, CPU)
        return plan.set_limit(
            container, CPU, limit, f"{format_number(cores)} per GiB of memory limit"
        )
