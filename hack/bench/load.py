"""What one review costs podfit, when it is called directly over TLS."""

import base64
import contextlib
import itertools
from dataclasses import dataclass
from random import Random

import jsonpatch
import orjson

from hack.bench.client import Endpoint, flood
from hack.bench.contenders import FOLDING, PODFIT, RULE, check
from hack.bench.manifests import RATIO, service_pod, tekton_pod
from hack.bench.report import cpu_seconds, has_patch, one_column
from tests.harness.control_plane import ControlPlane
from tests.harness.podfit import Podfit
from tests.harness.processes import memory_mib
from tests.support.builders import review

_RULES = 200


@dataclass
class _Stream:
    """Endless reviews of some pods by one podfit, and what they have cost so far."""

    podfit: Podfit
    requests: itertools.cycle
    reviews: int = 0
    seconds: float = 0
    cpu_seconds: float = 0

    @classmethod
    async def checked(cls, podfit, contender, namespace, pods):
        endpoint = Endpoint(podfit.url, podfit.certificate)
        requests = [endpoint.request(review(each, namespace)) for each in pods]
        replies, _ = await endpoint.flood(requests, connections=1)
        for manifest, reply in zip(pods, replies, strict=True):
            patch = base64.b64decode(orjson.loads(reply.body)["response"]["patch"])
            check(contender, manifest, jsonpatch.apply_patch(manifest, orjson.loads(patch)))
        return cls(podfit, itertools.cycle(requests))

    async def flow(self, seconds):
        async with Endpoint(self.podfit.url, self.podfit.certificate).connections(4) as opened:
            before = cpu_seconds(self.podfit.process)
            replies, elapsed = await flood(opened, self.requests, seconds)
            self.cpu_seconds += cpu_seconds(self.podfit.process) - before
        assert all(map(has_patch, replies))
        self.reviews += len(replies)
        self.seconds += elapsed

    @property
    def cpu_ms(self):
        return 1000 * self.cpu_seconds / self.reviews


async def run(directory, effort):
    with contextlib.ExitStack() as stack:
        kube = stack.enter_context(ControlPlane(directory, controllers=False)).kube
        random, plain = Random(2), kube.namespace()
        limited, folded = kube.namespace(RULE), kube.namespace({"mode": "enforce"})

        def start(name, config):
            (home := directory / name).mkdir()
            (home / "config.json").write_bytes(orjson.dumps(config))
            flags = f"--kubeconfig={kube.kubeconfig}", f"--config={home / 'config.json'}"
            return stack.enter_context(Podfit(home, *flags))

        def as_received(count, make_pod):
            """With the defaults and managed fields that the API server adds before a webhook."""
            return [kube.create(make_pod(), plain, dry_run=True).body for _ in range(count)]

        def with_steps(count):
            # Not a Tekton pod, whose own size grows with the square of its steps.
            steps = {"steps": ",".join(f"app-{index}" for index in range(count))}
            return as_received(5, lambda: service_pod(random, count, annotations=steps))

        podfit, with_rules = start("plain", {}), start("rules", {"rules": _rules()})
        at_rest = memory_mib(podfit.process)["now"]
        small = as_received(200, lambda: service_pod(random))
        usual, ruled, tekton, short, long = streams = [
            await _Stream.checked(*each)
            for each in (
                (podfit, PODFIT, limited, small),
                (with_rules, PODFIT, limited, small),
                (podfit, FOLDING, folded, as_received(20, lambda: tekton_pod(random))),
                (podfit, FOLDING, folded, with_steps(20)),
                (podfit, FOLDING, folded, with_steps(200)),
            )
        ]
        for stream in (streams + [usual, ruled] * 2) * max(1, int(6 * effort)):
            await stream.flow(seconds=0.4)

    figures = {
        "MiB at rest": at_rest,
        "3 containers, reviews a second": usual.reviews / usual.seconds,
        "3 containers, ms of CPU for a review": usual.cpu_ms,
        "20 Tekton steps, reviews a second": tekton.reviews / tekton.seconds,
        "20 Tekton steps, ms of CPU for a review": tekton.cpu_ms,
        f"CPU with {_RULES} rules, x none": (ruled.cpu_ms / usual.cpu_ms, 1.2),
        # The cost must grow about linearly: 10 times, plus the hand-over to another thread.
        "CPU for 200 containers, x 20": (long.cpu_ms / short.cpu_ms, 15),
    }
    return one_column("One replica", figures)


def _rules():
    """They use every key of `match`. Only the last matches, and it asks for the same ratio."""
    matches = itertools.cycle(
        [
            lambda n: {"namespaces": [f"team-{n}-*"]},
            lambda n: {"namespaceSelector": {"matchLabels": {"team": f"team-{n}"}}},
            lambda n: {"podSelector": {"matchLabels": {"app": f"app-{n}"}}},
            lambda n: {"owners": [f"Operator{n}", f"StatefulSet/db-{n}-*"]},
            lambda n: {"resources": [f"vendor-{n}.example.com/*"]},
            lambda n: {"containers": [f"proxy-{n}", f"queue-{n}-*"]},
            lambda n: {"images": [f"*/agent-{n}:*"]},
        ]
    )
    others = [
        {"name": f"rule-{n}", "match": next(matches)(n), "set": {"limit-ratio": {"cpu": 2}}}
        for n in range(_RULES - 1)
    ]
    ours = {"podSelector": {"matchLabels": {"app": "shop"}}}
    return [*others, {"name": "shop", "match": ours, "set": {"limit-ratio": {"cpu": RATIO}}}]
