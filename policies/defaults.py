from policies import CPU, MEMORY, STORAGE, Bytes, Context, Cpu, Plan, Pod, Policy, Settings, setting


class DefaultsSettings(Settings):
    cpu: Cpu | None = setting("100m", "The CPU request of a container that has none.")
    memory: Bytes | None = setting("128Mi", "The memory request of a container that has none.")
    ephemeral_storage: Bytes | None = setting(
        None, "The storage request of a container that has none."
    )


class Defaults(Policy):
    """Gives a container that has no request one.

    Each resource is filled in separately, unless its setting is `keep`. A request of 0 is left
    alone, and so is a container with a limit, which the API server copies to the request.
    Where `spec.resources` already requests a resource, the containers may share that, and are
    given what fits within it.

    **Example.** A container with no resources gets requests of 100m and 128Mi.

    **When it can hurt.** A BestEffort pod becomes Burstable, reserves room on its node and counts
    against quotas.
    """

    name = "defaults"
    order = 100
    settings: DefaultsSettings

    def propose(self, pod: Pod, context: Context, plan: Plan) -> None:
        settings = self.settings
        amounts = {CPU: settings.cpu, MEMORY: settings.memory, STORAGE: settings.ephemeral_storage}
        for container in pod.containers:
            for resource, amount in amounts.items():
                if amount and container.request(resource) is None:
                    plan.set_request(container, resource, amount, "it had no request")
