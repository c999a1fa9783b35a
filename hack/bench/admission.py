"""The time that each contender adds to one pod creation, through the real API server."""

from random import Random

from hack.bench.contenders import (
    CEL,
    FOLDING,
    KOPF,
    NONE,
    NULL,
    PODFIT,
    POLICY_FLAGS,
    RULE,
    TUNED_NULL,
    Arena,
)
from hack.bench.manifests import service_pod, tekton_pod
from hack.bench.report import MOST_TIMES_KOPF, MOST_TIMES_NULL, Table
from tests.harness.control_plane import ControlPlane
from tests.harness.podfit import Podfit

TITLE = "Added to a pod creation, ms"
SMALL, TEKTON = "3 containers", "20 Tekton steps"


async def run(directory, effort):
    random = Random(1)
    with (
        ControlPlane(directory, controllers=False, apiserver_flags=POLICY_FLAGS) as plane,
        Podfit(directory, f"--kubeconfig={plane.kube.kubeconfig}") as podfit,
        Arena(plane) as arena,
    ):
        podfit.register(plane.kube)
        arena.add_webhook(TUNED_NULL, "tuned_null_webhook")
        arena.add(PODFIT, plane.kube.namespace(RULE))
        arena.add_policy()
        arena.add_webhook(KOPF, "kopf_webhook")
        small = await arena.added_ms(lambda: service_pod(random), 30 * effort)
        arena.add(FOLDING, plane.kube.namespace({"mode": "enforce"}))
        tekton = await arena.added_ms(lambda: tekton_pod(random), 25 * effort)

    rows = {
        name: {shape: ms[name] for shape, ms in ((SMALL, small), (TEKTON, tekton)) if name in ms}
        for name in (NULL, TUNED_NULL, PODFIT, FOLDING, CEL, KOPF)
    }
    targets = {}
    for other, most in ((NULL, MOST_TIMES_NULL), (KOPF, MOST_TIMES_KOPF)):
        name = f"{PODFIT}, x {other}"
        rows[name] = {shape: ms / rows[other][shape] for shape, ms in rows[PODFIT].items()}
        targets[name] = most
    rows["The creation itself, with no admission"] = {SMALL: small[NONE], TEKTON: tekton[NONE]}
    return Table(TITLE, rows, targets)
