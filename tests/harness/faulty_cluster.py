"""A control plane, a podfit and a faulty proxy between them, for tests that break things."""

import sys

from tests.harness.control_plane import ControlPlane
from tests.harness.faulty_proxy import FaultyProxy
from tests.harness.pod_stream import LABELS, LIMIT_RANGE
from tests.harness.podfit import Podfit, registered
from tests.harness.processes import eventually
from tests.support.builders import container, pod, review, sizes
from webhook.cluster.optional import OPTIONAL_KINDS
from webhook.cluster.watch import STALE_SECONDS

WATCHED = ["namespaces", "limitranges", "resourcequotas", "nodes", "priorityclasses"]
WATCHED += [kind.path.rpartition("/")[2] for kind in OPTIONAL_KINDS]
# Pods with this label meet `failurePolicy: Ignore`. All others meet `Fail`.
LENIENT = {"lenient": "true"}
POD = pod(container("app", "100m/100m"))
# One fault follows another here, and at podfit's own longest pause each would cost ten seconds.
LONGEST_RETRY_SECONDS = 1
SILENCE_SECONDS = 8
_ADJUSTED = f"""
from webhook import cli
from webhook.cluster import watch, node_set
watch._LONGEST_RETRY_SECONDS = watch._LONGEST_OPTIONAL_RETRY_SECONDS = {LONGEST_RETRY_SECONDS}
node_set._SECONDS_PER_NODE = 60  # As in a huge cluster.
watch.SILENCE_SECONDS = {SILENCE_SECONDS}
watch.GAP_SECONDS = 3  # Enough for two of the longest pauses, on a busy machine.
"""


def rules(resources=WATCHED):
    verbs = ["get", "list", "watch"]
    return [{"apiGroups": ["*"], "resources": resources, "verbs": verbs}]


class FaultyCluster:
    """podfit has an account of its own. Everything ends with `stack`."""

    def __init__(self, stack, directory, stale_seconds=STALE_SECONDS):
        self.plane = stack.enter_context(ControlPlane(directory, controllers=False))
        self.kube = self.plane.kube
        self.proxy = stack.enter_context(FaultyProxy(self.plane))
        self.issue_token = self.plane.service_account("podfit", rules())
        self.config = directory / "config.yaml"
        self.config.write_text("")
        flags = f"--kubeconfig={self.use_token(self.issue_token())}", f"--config={self.config}"
        script = f"{_ADJUSTED}watch.STALE_SECONDS = {stale_seconds}\ncli.main()"
        self.podfit = podfit = stack.enter_context(
            Podfit(directory, *flags, command=(sys.executable, "-c", script))
        )
        lenient = {"objectSelector": {"matchLabels": LENIENT}, "failurePolicy": "Ignore"}
        stack.enter_context(
            registered(self.kube, "lenient", podfit.url, podfit.certificate, **lenient)
        )
        strict = {"matchExpressions": [{"key": "lenient", "operator": "DoesNotExist"}]}
        podfit.register(self.kube, objectSelector=strict)
        self.namespace = self.kube.namespace(LABELS, LIMIT_RANGE)
        self.restarts = 0

    def use_token(self, token):
        return self.plane.write_kubeconfig("podfit", token, self.proxy.server_port)

    def restart_api_server(self, stream):
        self.plane.apiserver.kill()
        stream.wait_for("no API server")
        self.plane.apiserver.start()
        self.plane.wait_until_ready()
        self.restarts += 1

    def restart_podfit(self, probe="/readyz"):
        self.podfit.process.kill()
        self.podfit.process.start()
        self.podfit.wait_for(probe)

    def expire_watch(self, resource, on_call=lambda _call: None):
        """The next watch of that kind gets 410. `on_call` sees all other calls."""
        answers = [410]

        def once(call):
            is_it = answers and call.is_watch and call.path.endswith(f"/{resource}")
            return answers.pop() if is_it else on_call(call)

        self.proxy.on_call = once
        self.proxy.cut()
        eventually(lambda: not answers)

    def sizes(self, namespace):
        return sizes(self.kube.create(POD, namespace, dry_run=True).body)

    def ask(self, namespace, timeout=10):
        """A review that does not come through the API server."""
        url = f"{self.podfit.url}?timeout={timeout}s"
        return self.podfit.http.post(url, json=review(POD, namespace)).json()["response"]

    def wait_until_cached(self, namespace=None):
        def answered_from_memory():
            seen = len(self.proxy.calls)
            answer = self.ask(namespace or self.namespace)
            return "patch" in answer and not any(
                call.is_live_read for call in self.proxy.calls[seen:]
            )

        eventually(answered_from_memory, seconds=60)

    def logged(self, message, cause=""):
        return [
            line
            for line in self.podfit.logs()
            if line["message"] == message and cause in line.get("cause", "")
        ]

    def age(self, resource):
        return self.podfit.metric("podfit_cache_age_seconds", resource=resource)

    def skipped(self):
        return self.podfit.metric("podfit_reviews_skipped_total", reason="unavailable")
