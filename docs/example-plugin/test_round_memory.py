from podfit_round_memory import RoundMemory

from policies.testing import run_policy


def test_a_request_is_rounded_up_as_far_as_its_limit_allows() -> None:
    resources = {"requests": {"memory": "100Mi"}, "limits": {"memory": "200Mi"}}
    pod = {"spec": {"containers": [{"name": "app", "resources": resources}]}}

    assert run_policy(RoundMemory, pod).requests["app"] == {"memory": "128Mi"}
    assert run_policy(RoundMemory, pod, {"step": "1Gi"}).requests["app"] == {"memory": "200Mi"}
