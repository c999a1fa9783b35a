"""What running pods use now, as a real Prometheus tells it."""

import time
from types import SimpleNamespace

from policies.core.model.capacity import NOTHING
from tests.harness.prometheus import Prometheus as Server
from tests.support.running import using
from tests.support.usage import scraped
from webhook.cluster.prometheus import Prometheus
from webhook.controller.resize.use import UseJob
from webhook.running.pods import RunningPod


def test_only_a_pod_with_recent_samples_has_a_use(tmp_path):
    now, past = int(time.time()), []
    for name, end in (("fresh", now), ("plain", now), ("stale", now - 150)):
        past += scraped("team", name, "app", now - 600, end, lambda _at: (250, 300))
    labels = {"namespace": "team", "pod": "fresh", "container": "app"}
    past.append(("container_memory_rss", labels, [(now - 15, 100 * 2**20)]))

    with Server(tmp_path, past) as server:
        api = SimpleNamespace(now=lambda: now)
        job = UseJob(api, Prometheus(server.url), lambda: ["team", "empty"], 15)
        job.step()

    def use(name, namespace="team"):
        return job.of(RunningPod(namespace, name, "uid", "1", "node", NOTHING))

    assert use("fresh") == {"app": using("250m", "300Mi", "100Mi")}
    assert use("plain") == {"app": using("250m", "300Mi")}
    assert use("stale") == use("fresh", "empty") == {}
