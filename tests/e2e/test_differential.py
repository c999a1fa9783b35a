import sys

import pytest

from tests.harness.proving_ground import proving_ground
from tests.harness.tools import MINOR
from tests.support.binding import compare_binding, compare_tied_binding
from tests.support.differential import Differential
from tests.support.offline import registry

WITHOUT_THE_RULE_ON_NODES = """
from policies.core.guard.headroom import Headroom
from webhook.cli import main

Headroom.refusals = lambda *_, **__: ()
main()
"""


def test_no_admissible_pod_is_refused_and_most_are_resized(tmp_path):
    differential = Differential()

    with proving_ground(tmp_path, random_seed=0) as ground:
        differential.run(ground, cases=600, random_seed=0)

    # Withholding everything would break no pod either.
    counts = differential.counts
    assert counts["changed"] > counts["admitted"] / 3 > 50, counts
    assert min(counts["clamped"], counts["changed by a rule"], counts["beside an HPA"]) > 5, counts
    for policy in registry().policies.keys() - ({"startup-boost"} if MINOR < 33 else set()):
        assert counts[f"changed by {policy}"], counts


def test_a_pod_that_binds_without_podfit_binds_with_it(tmp_path):
    with proving_ground(tmp_path, random_seed=0) as ground:
        counts = compare_binding(ground, cases=300, random_seed=0)
        tied = compare_tied_binding(ground)

    if MINOR < 33:
        del tied["startup-boost"]
    assert tied == dict.fromkeys(tied, (True, False))
    assert counts["bound, held back as it is tied"], counts
    assert counts["bound, with a raised request"] > 10, counts
    assert counts["bound, held back by its nodes"], counts
    assert counts["bound in spare capacity"], counts


def test_the_same_pods_are_stranded_once_the_rule_on_nodes_is_switched_off(tmp_path):
    command = (sys.executable, "-c", WITHOUT_THE_RULE_ON_NODES)
    with (
        proving_ground(tmp_path, random_seed=0, command=command) as ground,
        pytest.raises(AssertionError, match="podfit stranded"),
    ):
        compare_binding(ground, cases=300, random_seed=0)
