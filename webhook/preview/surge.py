"""How many pods a rollout adds before it removes old ones."""

import re

from policies.core.model.pod import Json

# The kinds that roll out with surge pods, and where to read one.
SURGING_KINDS = {
    "Deployment": "apps/v1",
    "DaemonSet": "apps/v1",
    "Rollout": "argoproj.io/v1alpha1",
    "DeploymentConfig": "apps.openshift.io/v1",
}


def surge_pods(kind: str, spec: Json, replicas: int) -> int:
    match spec.get("strategy") or spec.get("updateStrategy"):
        case _ if kind not in SURGING_KINDS or not replicas:
            return 0
        case {"type": "Recreate" | "OnDelete"}:
            return 0
        case {"blueGreen": dict()} | {"canary": {"trafficRouting": dict()}}:
            # The old pods stay until all the traffic has moved.
            return replicas
        case (
            {"rollingUpdate": {"maxSurge": surge}}
            | {"rollingParams": {"maxSurge": surge}}
            | {"canary": {"maxSurge": surge}}
        ) if found := re.fullmatch(r"([0-9]{1,9})(%?)", str(surge)):
            number, is_percent = int(found[1]), bool(found[2])
        case _:
            number, is_percent = 0 if kind == "DaemonSet" else 25, True
    return min(-(-replicas * number // 100) if is_percent else number, replicas)
