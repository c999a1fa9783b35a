import json

from policies.core.stored.pod import StoredPod
from tests.support.builders import container, pod, record_of, tekton_pod
from tests.support.offline import admit
from webhook.controller.announce.notice import read_notice

WEB = pod(container("app", "2/2", "2Gi/4Gi"))
QUARTER = {"overcommit.cpu": "25"}


def notice_of(stored):
    metadata = stored["metadata"] | {"namespace": "team", "name": "one", "uid": "1"}
    return read_notice(StoredPod(stored | {"metadata": metadata}))


def test_the_totals_come_first_and_then_each_policy_once():
    notice = notice_of(admit(tekton_pod("2", "2", "2", "1")).pod)

    assert notice.reason == "Resized"
    assert notice.message.startswith(
        "Each pod requests 2 CPU instead of 7. "
        "step-fold changed requests.cpu of step-1 from 2 to 0 (and 2 more values): "
    )


def test_an_audited_pod_is_told_what_would_change():
    notice = notice_of(admit(WEB, QUARTER | {"mode": "audit"}).pod)

    assert notice.reason == "WouldResize"
    assert "would request 500m CPU instead of 2. overcommit would change" in notice.message


def test_a_change_that_was_withheld_is_told_with_its_reason():
    labels = QUARTER | {"pod-overrides": "true"}
    stored = admit(pod(container("app", "2/2"), annotations={"skip-containers": "app"}), labels).pod

    notice = notice_of(stored)

    assert notice.reason == "ResizeWithheld"
    why = record_of(stored)["withheld"][0]["why"]
    assert notice.message == f"overcommit left requests.cpu of app as written: {why}."


def test_an_outcome_is_the_sizes_and_not_the_wording_of_the_reason():
    stored, other = (admit(WEB, {"overcommit.cpu": percent}).pod for percent in ("25", "50"))
    outcome, record = notice_of(stored).outcome, record_of(stored)
    record["changes"][0]["why"] = "42 runs peaked at less"
    stored["metadata"]["annotations"]["podfit.io/changes"] = json.dumps(record)

    assert notice_of(stored).outcome == outcome != notice_of(other).outcome


def test_nothing_is_said_without_a_record_that_fits():
    resized = admit(WEB, QUARTER).pod | {"spec": WEB["spec"]}

    assert notice_of(WEB) is notice_of(resized) is None
