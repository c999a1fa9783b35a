import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.processes import eventually
from webhook.cluster.api import Api
from webhook.controller.lease import Lease, LeaseLostError

LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"


@pytest.fixture
def name():
    return f"lease-{secrets.token_hex(4)}"


@pytest.fixture
def contender(kube, name):
    return lambda seconds=60, namespace="default": Lease(
        Api(kube.kubeconfig), namespace, name, seconds
    )


def takes(lease):
    lease.contend()
    return lease.held


def test_of_instances_that_start_together_one_leads(contender):
    leases = [contender() for _ in range(6)]

    with ThreadPoolExecutor(len(leases)) as threads:
        assert sum(threads.map(takes, leases)) == 1
        assert sum(threads.map(takes, leases)) == 1
    assert [lease.failure for lease in leases] == [None] * 6


def test_a_holder_that_cannot_renew_stops_before_another_starts(contender):
    silent, other = contender(2), contender()
    started = time.monotonic()
    eventually(lambda: takes(silent))

    eventually(lambda: takes(other))

    assert time.monotonic() - started > 2
    with pytest.raises(LeaseLostError):
        silent.write("POST", "/api/v1/namespaces/default/events", {})


def test_a_deleted_lease_stays_with_its_holder(kube, contender, name):
    holder, other = contender(), contender()
    assert (takes(holder), takes(other)) == (True, False)

    kube.delete(f"{LEASES}/{name}")

    assert (takes(other), takes(holder)) == (False, True)


def test_a_released_lease_is_taken_at_once(kube, contender, name):
    holder, other = contender(), contender()
    assert (takes(holder), takes(other)) == (True, False)

    holder.resign()
    holder.release()

    assert (holder.held, takes(other)) == (False, True)
    assert kube.get(f"{LEASES}/{name}")["spec"]["leaseTransitions"] == 1


def test_a_lease_in_a_missing_namespace_says_so(contender):
    lease = contender(namespace="missing")

    assert not takes(lease)
    assert 'namespaces "missing" not found' in lease.failure
