import pytest

from tests.support.builders import container, pod, quota
from tests.support.lifetimes import owned_by
from tests.support.offline import admit

OVERCOMMIT = {"profile": "overcommit"}
APP = container("app", "1/1")


def broker(*containers, **fields):
    return owned_by(pod(*containers, **fields), "PodSet", "brokers", "kafka.test/v1")


@pytest.mark.parametrize(
    ("match", "cpu"),
    [
        ({"owners": ["PodSet"]}, "250m/1"),
        ({"owners": ["podset/broker*"]}, "250m/1"),
        ({"owners": ["PodSet/other"]}, "1/1"),
        ({"namespaces": ["team"]}, "1/1"),
    ],
)
def test_an_operators_pod_stays_until_a_rule_names_its_owner(match, cpu):
    config = {"rules": [{"name": "kafka", "match": match, "skip": False}]}

    result = admit(broker(APP), OVERCOMMIT, config=config)

    assert result.cpu == [cpu]
    assert ("`match: {owners: [PodSet]}`" in result.withheld) == (cpu == "1/1")


def test_an_operators_job_is_sized():
    assert admit(broker(APP, restartPolicy="Never"), OVERCOMMIT).cpu == ["250m/1"]


def test_an_operators_pod_gets_what_it_cannot_run_without():
    demanded = admit(broker(container("app")), {"defaults": "true"}, quota({"requests.cpu": "9"}))
    app, windows = container("app", "10m/10m"), {"os": {"name": "windows"}}

    assert (demanded.cpu, demanded.memory) == (["100m"], [""])
    assert admit(broker(app, **windows)).cpu == admit(pod(app, **windows)).cpu != ["10m/10m"]
