"""The made-up services of the demo and the tutorial."""

import math

from tests.harness.made_up_cluster import DAY, MadeUpService
from tests.support.builders import container

NODES = {f"node-{number}": (8, 32) for number in range(1, 7)}
# The story labels the first. The second is left as written, for the tutorial.
STORY_NAMESPACE, TUTORIAL_NAMESPACE = "payments", "shop"


def _service(namespace, name, replicas, written, peak, **more):
    """`written` has CPU and memory as request/limit, and `peak` has millicores and MiB."""

    def use(at, _replica):
        # The top is flat, so that the sizes are the same at whatever hour the demo runs.
        load = min(0.75 + 0.3 * math.sin(at / DAY * math.tau), 1)
        return peak[0] * load, peak[1] * (0.8 + 0.2 * load)

    return MadeUpService(namespace, name, replicas, [(container("app", *written), use)], **more)


SERVICES = (
    _service(STORY_NAMESPACE, "api", 2, ("2", "4Gi/4Gi"), (450, 1100)),
    _service(STORY_NAMESPACE, "ledger", 2, ("1", "2Gi/2Gi"), (300, 700)),
    _service(TUTORIAL_NAMESPACE, "web", 2, ("1", "1Gi/1Gi"), (250, 300)),
    _service(TUTORIAL_NAMESPACE, "search", 1, ("2", "4Gi/4Gi"), (600, 1500)),
    _service("analytics", "importer", 4, ("3", "8Gi/8Gi"), (900, 3000)),
    _service("analytics", "cache", 2, ("1/1", "4Gi/4Gi"), (200, 3200)),
    _service("accounts", "login", 3, ("2", "2Gi/2Gi"), (700, 600), hpa_percent=70),
    _service("accounts", "mailer", 2, ("500m", "256Mi/1Gi"), (150, 500)),
)
