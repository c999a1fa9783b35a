import pytest

from policies.core.model.autoscalers import read_autoscaler
from policies.core.stored.pod import StoredPod
from tests.support.builders import container, pod, quota
from tests.support.commands import autoscaler
from tests.support.lifetimes import labelled, owned_by
from tests.support.offline import admit
from tests.support.usage import history_of
from webhook.accounting.replicas import unheeded_autoscalers

HPA = autoscaler(minReplicas=3)
RIGHT_SIZE, DEFAULTS = {"right-size": "true"}, {"defaults": "true"}


@pytest.mark.parametrize(
    ("cpu", "labels", "then", "is_named"),
    [
        ("2", RIGHT_SIZE, [], True),
        ("2", RIGHT_SIZE, [HPA], False),
        ("2", RIGHT_SIZE, [autoscaler(minReplicas=4)], True),
        ("2", RIGHT_SIZE | {"keep-autoscaled": "false"}, [], False),
        ("2", RIGHT_SIZE | {"mode": "audit"}, [], False),
        ("2", RIGHT_SIZE | {"right-size.cpu": "false"}, [], False),
        ("100m", RIGHT_SIZE, [], True),
        ("1/4", {"startup-boost.requests": "true"}, [], False),
        (None, DEFAULTS, [], True),
        (None, DEFAULTS, [HPA, quota({"requests.cpu": "9"})], False),
    ],
)
def test_a_pod_is_named_if_it_was_not_sized_for_its_hpa(cpu, labels, then, is_named):
    manifest = labelled(pod(container("app", cpu, "4Gi")), {"pod-template-hash": "5d9c"})
    manifest = owned_by(manifest, "ReplicaSet", "web-5d9c")
    history = history_of(manifest, {"app": (200, 50)}, replicas=3)
    result, now = admit(manifest, labels, history, *then), [read_autoscaler(HPA)]

    assert result.outcome.record.changes
    assert unheeded_autoscalers(StoredPod(result.pod), now) == (now if is_named else [])
