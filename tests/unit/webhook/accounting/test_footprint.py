import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.core.engine.review import Engine
from policies.core.model.capacity import Capacity
from policies.core.model.quantity import GIB
from policies.core.stored.pod import StoredPod
from tests.support.builders import container, pod, priority_class, sidecar, tekton_pod
from tests.support.generators import cases, worlds
from tests.support.offline import admit, registry, verdict
from webhook.accounting.footprint import footprint_of, requests_of

OVERCOMMIT = {"overcommit.cpu": "25", "overcommit.memory": "50"}
WEB = pod(container("app", "2/2", "2Gi/4Gi"))


def sized(manifest, labels=None, *objects):
    return footprint_of(StoredPod(admit(manifest, labels, *objects).pod))


def with_record(manifest, *changes, name="changes"):
    """Each change is `(from, to)` of the CPU request of `app`, and then what else differs."""
    entries = [
        {"container": "app", "field": "requests.cpu", "policy": "overcommit", "why": "it says so"}
        | {"from": old, "to": new}
        | dict(*rest)
        for old, new, *rest in changes
    ]
    annotations = {f"podfit.io/{name}": json.dumps({"v": 1, "changes": entries})}
    return StoredPod(manifest | {"metadata": {"annotations": annotations}})


def test_each_policy_is_credited_with_what_it_took_off_the_pod():
    found = sized(tekton_pod("2/4", "2/4", "2/4"), {"overcommit.cpu": "25"})

    assert (found.category, found.written.cpu, found.sized.cpu) == ("regular", 6000, 1000)
    assert found.by_policy == (("overcommit", Capacity(3000)), ("step-fold", Capacity(2000)))


def test_lowering_an_init_container_saves_only_what_the_scheduler_counted():
    manifest = pod(container("app", "3"), init=[container("setup", "4/4")])

    found = sized(manifest, {"overcommit.cpu": "25"})

    assert (found.written.cpu, found.sized.cpu, found.lowered) == (4000, 3000, ())


def test_a_raise_counts_against():
    found = sized(pod(container("app", "100m/4")), {"overcommit.cpu": "50"})

    assert found.by_policy == (("overcommit", Capacity(-1900)),)


def test_an_audited_pod_is_apart_with_the_sizes_that_it_would_get():
    enforced = sized(WEB, OVERCOMMIT)

    assert enforced.sized == Capacity(500, 2 * GIB)
    assert sized(WEB, OVERCOMMIT | {"mode": "audit"}) == enforced._replace(category="audited")


def test_a_move_to_spare_capacity_is_no_saving():
    labels, low = {"opportunistic.all": "true"}, priority_class("podfit-opportunistic", -5)

    moved, audited = sized(WEB, labels, low), sized(WEB, labels | {"mode": "audit"}, low)

    assert (moved.category, moved.sized) == ("opportunistic", Capacity())
    assert (audited.category, audited.sized) == ("audited", audited.written)


def test_a_boost_is_kept_apart_and_its_end_does_not_spoil_the_record():
    labels = {"overcommit.cpu": "25", "startup-boost.requests": "true"}
    boosted = admit(WEB, labels).pod
    during = footprint_of(StoredPod(boosted))
    boosted["spec"]["containers"] = [container("app", "500m/2", "2Gi/4Gi")]

    assert (during.sized.cpu, during.boost) == (500, Capacity(500))
    assert footprint_of(StoredPod(boosted)) == during


def test_without_savings_a_raise_still_counts():
    found = sized(pod(sidecar("app", "2/2", "1Gi/4Gi")), OVERCOMMIT).without_savings()

    assert (found.written, found.sized) == (Capacity(500, GIB), Capacity(500, 2 * GIB))
    assert found.by_policy == (("overcommit", Capacity(0, -GIB)),)


@pytest.mark.parametrize(
    ("size", "changes", "why"),
    [
        ("1", [("8", "1", {"container": "gone"})], "the pod has no container 'gone'"),
        ("1", [("100000", "1")], "is recorded as more than 512"),
        ("1", [("1", "9000"), ("9000", "1", {"policy": "b"})], "is recorded as more than 512"),
        ("1/2", [("8", "1")], "above its limit"),
        ("1", [("8", "1"), ("8", "1")], "do not follow from each other"),
        ("1", [("8", "1", {"policy": "startup-boost"})], "a boost that does not raise it"),
        ("1", [("lots", "1")], "not a quantity"),
    ],
)
def test_a_record_that_does_not_fit_counts_as_no_change(size, changes, why):
    found = footprint_of(with_record(pod(container("app", size)), *changes))

    assert why in found.misfit
    assert (found.written, found.sized, found.by_policy) == (Capacity(1000), Capacity(1000), ())


@pytest.mark.parametrize("resized", ["250m/2", "1/2", "1/1", "2/2"])
def test_a_later_resize_takes_only_that_request_out_of_the_saving(resized):
    manifest = admit(pod(container("app", "2/2", "4Gi/4Gi"), container("log")), OVERCOMMIT).pod
    manifest["spec"]["containers"][0] = container("app", resized, "2Gi/4Gi")
    stored = StoredPod(manifest)

    found = footprint_of(stored)

    assert (found.misfit, found.written - found.sized) == ("", Capacity(0, 2 * GIB))
    assert stored.written.containers[0].request("cpu") == 2000


def test_an_audit_record_must_start_from_what_the_pod_has():
    manifest = pod(container("app", "1"))

    assert footprint_of(with_record(manifest, ("8", "2"), name="would-change")).by_policy == ()
    assert footprint_of(with_record(manifest, ("1", "0"), name="would-change")).sized == Capacity()


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(worlds(), st.data())
def test_what_podfit_records_fits_and_adds_up(world, data):
    _, manifest = data.draw(cases([world]))
    outcome = Engine(registry()).review(manifest, world.surroundings)
    huge = any(requests_of(each).cpu > 512_000 for each in (outcome.written, outcome.sized))
    if outcome.mode != "enforce" or huge or verdict(manifest, world.surroundings):
        return
    stored = StoredPod(manifest)
    stored.pod = replace(outcome.sized, annotations={"podfit.io/changes": outcome.record.dumps()})

    found = footprint_of(stored)

    assert not found.misfit
    assert found.written == requests_of(outcome.written)
    assert found.sized == requests_of(outcome.sized) - found.boost
    for index in (0, 1):
        saved = sum(each[index] for _, each in found.by_policy)
        assert saved == found.written[index] - found.sized[index]
