from policies import (
    CPU,
    Container,
    Context,
    Cpu,
    Plan,
    Pod,
    Policy,
    Ratio,
    Seconds,
    Settings,
    format_number,
    format_quantity,
    is_opportunistic,
    scale_up,
    setting,
)

# The keys of the memo that the controller reads.
AFTER_READY = "after-ready"
TIMEOUT = "timeout"


class StartupBoostSettings(Settings):
    factor: Ratio = setting("2", "Multiplies CPU limits by this while the pod starts.")
    max: Cpu | None = setting(None, "Boosts no value beyond this.")
    requests: bool = setting("false", "Boosts requests too. A Guaranteed pod always gets both.")
    guaranteed: bool = setting(
        "false", "Boosts Guaranteed pods too. Not for nodes with a static CPU or memory manager."
    )
    after_ready: Seconds = setting("0s", "How long the boost lasts once the pod is Ready.")
    timeout: Seconds = setting("5m", "When the boost ends at the latest, from the pod's start.")


class StartupBoost(Policy):
    """Gives a pod more CPU while it starts.

    Once the pod is Ready, or at the timeout, [the controller](../guide/startup-boost.md) resizes it
    in place to the sizes that it would have had without the boost. Until then it has the label
    `podfit.io/boosted`. A container with no CPU limit gets none.

    Only what a resize can undo is boosted, which takes Kubernetes 1.33 on the API server and on
    every node that the pod can land on. That leaves out Windows pods, opportunistic pods, pods
    that Kueue manages, pods with resource claims or pod-level resources, and pods that lack a
    value which a LimitRange defaults. It leaves out plain init containers, containers that a CPU
    resize restarts, and those whose CPU a `resourceFieldRef` reads.

    The QoS class never changes. Requests are not boosted in a pod that can preempt others: one
    with a priority above 0, unless its `preemptionPolicy` is `Never`.

    **Example.** A CPU limit of 500m starts as 1, and is 500m again when the pod is Ready.

    **When it can hurt.** A runtime that sizes its thread pools at start, as the JVM does, keeps
    the larger pools. Boosted requests can make an autoscaler add a node. A node with the static
    CPU or memory manager does not resize Guaranteed pods, and does not show that it has one. They
    would keep their boost, so `guaranteed` is off.
    """

    name = "startup-boost"
    order = 700
    qos = "preserve"
    marker = "boosted"
    whole_pod_settings = (AFTER_READY, TIMEOUT)
    settings: StartupBoostSettings

    def propose(self, pod: Pod, context: Context, plan: Plan) -> None:
        guaranteed = pod.qos_class == "Guaranteed"
        with_requests = guaranteed or self.settings.requests
        candidates = [
            each
            for each in pod.containers
            if each.limit(CPU) or (with_requests and each.request(CPU))
        ]
        if not candidates or context.is_running:
            return
        if is_opportunistic(pod):
            plan.withhold("opportunistic pods are not boosted", warn=False)
            return
        if pod_obstacle := context.resize_obstacle(pod):
            why, warn = pod_obstacle
            plan.withhold(why, warn=warn)
            return
        if guaranteed and not self.settings.guaranteed:
            plan.withhold(
                "a Guaranteed pod would keep its boost on a node with the static CPU manager; "
                "if no node has that, set startup-boost.guaranteed=true"
            )
            return
        if with_requests and pod.priority.value > 0 and pod.priority.preemption_policy != "Never":
            plan.withhold("boosted requests could make this high-priority pod preempt others", CPU)
            if guaranteed:
                return
            with_requests = False
        for container in candidates:
            if obstacle := _container_obstacle(pod, container, with_requests):
                plan.withhold(obstacle, CPU, container, warn=container.role != "init")
                continue
            self._boost(container, "limits", container.limit(CPU), plan)
            if with_requests:
                self._boost(container, "requests", container.request(CPU), plan)

    def _boosted(self, amount: int) -> int:
        boosted = scale_up(amount, self.settings.factor, CPU)
        return max(amount, min(boosted, self.settings.max or boosted))

    def _boost(self, container: Container, side: str, amount: int | None, plan: Plan) -> None:
        if not amount:
            return
        boosted = self._boosted(amount)
        why = f"{format_number(self.settings.factor)} x while the pod starts"
        if self.settings.max and boosted >= self.settings.max:
            cap = format_quantity(self.settings.max, CPU)
            why += f", up to {cap}"
            if boosted == amount:
                plan.withhold(f"boosts end at {cap}", f"{side}.{CPU}", container, warn=False)
                return
        set_value = plan.set_limit if side == "limits" else plan.set_request
        set_value(container, CPU, boosted, why)
        plan.remember(AFTER_READY, f"{self.settings.after_ready}s")
        plan.remember(TIMEOUT, f"{self.settings.timeout}s")


def restarts_on_resize(container: Container, resource: str = CPU) -> bool:
    return any(
        rule.get("resourceName") == resource and rule.get("restartPolicy") == "RestartContainer"
        for rule in container.spec.get("resizePolicy") or ()
    )


def _container_obstacle(pod: Pod, container: Container, with_requests: bool) -> str | None:
    if container.role == "init":
        return "a plain init container cannot be resized back"
    if restarts_on_resize(container):
        return "its resizePolicy would restart the container when the boost ends"
    if pod.reads(container, "limits", CPU) or (
        with_requests and pod.reads(container, "requests", CPU)
    ):
        return "a resourceFieldRef reads the value, and the program would keep the boosted one"
    return None
