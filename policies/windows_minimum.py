from policies import (
    CPU,
    MEMORY,
    Bytes,
    Context,
    Cpu,
    Percent,
    Plan,
    Pod,
    Policy,
    Settings,
    format_number,
    format_quantity,
    scale_up,
    setting,
)


class WindowsMinimumSettings(Settings):
    cpu: Cpu | None = setting("250m", "The lowest CPU limit.")
    cpu_percent: Percent | None = setting(
        "1", "The lowest CPU limit, in percent of the largest Windows node the pod can land on."
    )
    memory: Bytes | None = setting("128Mi", "The lowest memory limit.")


class WindowsMinimum(Policy):
    """Raises limits that are low enough to hang a Windows container.

    On Windows a CPU limit is a hard cap on a share of the whole host, so the same limit is a
    smaller share on a larger node. A pod counts as Windows by `spec.os`. Without that it does by
    `hostProcess`, by an OS or Windows build label in its node selector, required node affinity or
    RuntimeClass, or if all the nodes that it can land on run Windows.

    A limit that is unset or 0 stays unbounded. Requests never reach the Windows runtime, so they
    stay, except in a Guaranteed pod, where they follow the limit.

    **Example.** A CPU limit of 50m becomes 250m, or 640m with 64-core nodes.

    **When it can hurt.** Higher limits use more of a quota on limits, and a Guaranteed pod
    reserves more.
    """

    name = "windows-minimum"
    order = 400
    on_by_default = True
    is_essential = True
    settings: WindowsMinimumSettings

    def propose(self, pod: Pod, context: Context, plan: Plan) -> None:
        if not pod.is_windows:
            return
        memory = self.settings.memory or 0, "a Windows container can hang under a lower limit"
        for resource, (floor, why) in {CPU: self._cpu_floor(pod, context), MEMORY: memory}.items():
            for container in pod.containers:
                limit = container.limit(resource)
                if limit is not None and limit < floor:
                    plan.set_limit(container, resource, floor, why)
                    if context.stays_guaranteed:
                        plan.set_request(container, resource, floor, "keeps the pod Guaranteed")

    def _cpu_floor(self, pod: Pod, context: Context) -> tuple[int, str]:
        fixed, percent = self.settings.cpu or 0, self.settings.cpu_percent
        if percent and (node := context.largest_node_cpu(pod)):
            share = scale_up(node, percent / 100, CPU)
            if share > fixed:
                cores = format_quantity(node, CPU)
                return share, f"{format_number(percent)}% of a Windows node with {cores} CPU"
        return fixed, "a Windows container can hang under a lower limit"
