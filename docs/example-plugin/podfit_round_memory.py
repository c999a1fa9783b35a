from policies import MEMORY, Bytes, Context, Plan, Pod, Policy, Settings, format_quantity, setting


class RoundMemorySettings(Settings):
    step: Bytes = setting("64Mi", "Requests become a multiple of this.")


class RoundMemory(Policy):
    """Rounds memory requests up, so that pods pack evenly."""

    name = "round-memory"
    order = 150  # After `defaults` has filled in requests, before `limit-ratio` reads them.
    settings: RoundMemorySettings

    def propose(self, pod: Pod, context: Context, plan: Plan) -> None:
        step = self.settings.step
        why = f"rounded up to a multiple of {format_quantity(step, MEMORY)}"
        for container in pod.containers:
            if request := container.request(MEMORY):
                plan.set_request(container, MEMORY, request + -request % step, why)
