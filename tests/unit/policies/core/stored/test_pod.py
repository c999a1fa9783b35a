import pytest

from policies.core.stored.pod import StoredPod
from tests.support.builders import container, pod, resources

INFEASIBLE = {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}


@pytest.mark.parametrize(
    ("reported", "conditions", "millicores"),
    [
        (None, [], 500),
        ("1", [], 1000),
        ("250m", [], 500),
        ("250m", [INFEASIBLE | {"reason": "Deferred"}], 500),
        ("250m", [INFEASIBLE], 250),
        ("1", [INFEASIBLE], 1000),
    ],
)
def test_a_node_reserves_what_the_scheduler_counts_during_a_resize(
    reported, conditions, millicores
):
    statuses = [{"name": name, "resources": resources(reported)} for name in ("app", "unknown")]
    status = {"containerStatuses": statuses, "conditions": conditions}
    manifest = pod(container("app", "500m")) | {"status": status}

    assert StoredPod(manifest).held.charged("requests") == {"cpu": millicores}
