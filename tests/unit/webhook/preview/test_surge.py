import pytest

from webhook.preview.surge import surge_pods


@pytest.mark.parametrize(
    ("kind", "strategy", "pods"),
    [
        ("Deployment", None, 3),
        ("Deployment", {"type": "Recreate"}, 0),
        ("Deployment", {"rollingUpdate": {"maxSurge": 0}}, 0),
        ("Deployment", {"rollingUpdate": {"maxSurge": "41%"}}, 5),
        ("Deployment", {"rollingUpdate": {"maxSurge": 50}}, 10),
        ("DeploymentConfig", {"rollingParams": {"maxSurge": 1}}, 1),
        ("Rollout", {"canary": {}}, 3),
        ("Rollout", {"blueGreen": {}}, 10),
        ("DaemonSet", None, 0),
        ("StatefulSet", None, 0),
    ],
)
def test_surge_pods_of_ten_replicas(kind, strategy, pods):
    assert surge_pods(kind, {"strategy": strategy}, 10) == pods
