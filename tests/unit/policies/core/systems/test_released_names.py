"""Histories, roll-outs and rules that go by the names of 0.2.0 keep working."""

import hashlib
import random

from policies.core.model.parsing import read_pod
from policies.core.systems import names_of, origin_of, workload_of
from tests.support import workloads_of_0_2_0 as released
from tests.support.builders import container, pod
from tests.support.systems import FIXTURES, pods_of

PODS = [
    m for s in FIXTURES for part in ("pods", "lookalikes") for m in pods_of(s, 0, part).values()
]


def crossed(rng):
    """A pod with the name of one fixture, the owner of another, and marks of several."""
    metadata = dict(rng.choice(PODS)["metadata"])
    if rng.random() < 0.5:
        metadata["ownerReferences"] = rng.choice(PODS)["metadata"].get("ownerReferences")
    for part in ("labels", "annotations"):
        marks = rng.choice(PODS)["metadata"].get(part, {}) | metadata.get(part, {})
        metadata[part] = {key: text for key, text in marks.items() if rng.random() < 0.85}
    if rng.random() < 0.3:
        metadata["annotations"][rng.choice(["podfit.io/workload", "podfit.io/group"])] = "mine"
    return pod(container("app")) | {"metadata": metadata}


def test_owners_knows_a_pod_by_its_old_names_and_by_no_more_than_its_new_ones():
    rng = random.Random(1)

    for each in map(read_pod, [*PODS, *(crossed(rng) for _ in range(5000))]):
        old = {released.workload_of(each), released.controller_of(each)} - {None}
        system, exact = origin_of(each)

        assert names_of(each) == old | {workload_of(each), exact, system.workload(each)}


def test_only_the_listed_pods_of_systems_that_were_known_get_new_names():
    known = ("argo", "gitlab", "kubernetes", "tekton")
    pods = [m for system in known for m in pods_of(system).values()]
    pods += [m for system in FIXTURES for m in pods_of(system, section="lookalikes").values()]
    pods += [pods_of("spark")[name] for name in ("SparkApplication/pi", "Pod/pi-driver")]

    names = {str(workload_of(p)): str(released.workload_of(p)) for p in map(read_pod, pods)}

    assert {new: old for new, old in names.items() if new != old} == {
        "Workflow/etl/fetch": "Workflow/etl",
        "Workflow/etl/train": "Workflow/etl",
        "Workflow/etl/regions.sum": "Workflow/etl",
        "Workflow/nightly/fetch": "Workflow/nightly",
        "Workflow/etl.load/https": "Workflow/etl.load",
        "Task/ci.build/shop": "Task/ci.build",
        "Task/ci.build/bank": "Task/ci.build",
        "Task/ci.test/leg-0": "Task/ci.test",
        "Task/ci.test/shop/leg-1": "Task/ci.test",
        "Task/db.scan/https": "Task/db.scan",
    }


def test_a_long_name_is_shortened_as_it_was():
    def named(length):
        manifest = pod(container("app"), annotations={"workload": "a" * length})
        return str(workload_of(read_pod(manifest)))

    whole = "Workload/" + "a" * 312

    assert named(311) == whole[:-1]
    assert named(312) == f"{whole[:200]}...{hashlib.sha256(whole.encode()).hexdigest()[:10]}"
