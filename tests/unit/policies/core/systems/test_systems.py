import re

import pytest

from policies.core.model.parsing import read_pod
from policies.core.systems import SYSTEMS, origin_of, workload_of
from policies.core.systems.system import replica_names
from tests.support.offline import admit
from tests.support.systems import FIXTURES, RUNS, fixture, pods_of, stored_name
from tests.support.usage import history_of, observed

JOBS = [(system, workload) for system in FIXTURES for workload in pods_of(system)]


def module_of(system):
    return type(system).__module__.rpartition(".")[2]


def test_every_system_has_a_fixture():
    assert sorted(map(module_of, SYSTEMS)) == sorted(FIXTURES)


@pytest.mark.parametrize("system", FIXTURES)
def test_the_runs_of_a_job_share_a_workload_at_admission_and_once_stored(system):
    for run in RUNS:
        pods = pods_of(system, run)

        assert len(pods) > 1
        assert pods.keys() == pods_of(system).keys()
        for workload, manifest in pods.items():
            assert module_of(origin_of(read_pod(manifest))[0]) == system
            assert str(workload_of(read_pod(manifest))) == workload
            assert observed(manifest, {}, name=stored_name(manifest)).workload == workload


@pytest.mark.parametrize(("system", "workload"), JOBS)
def test_the_fourth_run_is_sized_from_three_and_no_other_job_is(system, workload):
    history = history_of(pods_of(system)[workload], {"app": (100, 200)}, times=3)
    pods = pods_of(system, 3) | pods_of(system, 3, "lookalikes")

    sized = {
        name
        for name, manifest in pods.items()
        if admit(manifest, {"right-size": "true"}, history).memory != ["4Gi"]
    }

    assert sized == {workload}


@pytest.mark.parametrize(("system", "workload"), JOBS)
def test_it_is_known_whether_deleting_a_pod_cancels_its_work(system, workload):
    written = fixture(system)
    expected = written["pods"][workload].get("endsByDeletion", written["endsByDeletion"])

    assert observed(pods_of(system)[workload], {}).ends_when_deleted == expected


@pytest.mark.parametrize(("system", "workload"), [j for j in JOBS if "service" in fixture(j[0])])
def test_a_services_past_pods_are_found_by_their_names(system, workload):
    pattern = observed(pods_of(system)[workload], {}).siblings

    found = {
        name for name, m in pods_of(system, 1).items() if re.fullmatch(pattern, stored_name(m))
    }

    assert found == {workload}


@pytest.mark.parametrize("system", [each for each in FIXTURES if "lookalikes" in fixture(each)])
def test_a_pod_that_only_looks_like_a_systems_goes_by_its_owner(system):
    for workload, manifest in pods_of(system, section="lookalikes").items():
        found, name = origin_of(read_pod(manifest))

        assert (module_of(found), str(name)) == ("kubernetes", workload)


@pytest.mark.parametrize("length", [3, 46, 47, 48, 50, 51, 52, 56, 57, 58, 63])
@pytest.mark.parametrize("template", ["5d9c7b6f84", "5d9c7b6f8", "5d9c7b"])
def test_past_pods_are_found_though_the_api_server_has_cut_their_names(length, template):
    name = "w" * length

    assert re.fullmatch(replica_names(name), f"{name}-{template}-"[:58] + "x7k2p")


def test_the_pods_of_a_cron_job_are_not_those_of_a_deployment_of_its_name():
    assert not re.fullmatch(replica_names("web"), "web-29974565-x7k2p")
