from prometheus_client import REGISTRY

from policies.core.model.capacity import Capacity
from webhook.accounting.footprint import Footprint
from webhook.accounting.ledger import Ledger
from webhook.controller.account.counters import Counters


def exported(namespace):
    samples = (sample for family in REGISTRY.collect() for sample in family.samples)
    ours = (each for each in samples if each.labels.get("pod_namespace") == namespace)
    return [each for each in ours if each.name.endswith("_total")]


def ledger_with(*policies):
    ledger = Ledger()
    for policy in policies:
        saved = ((policy, Capacity(1000)),)
        ledger.add_pod(Footprint("regular", Capacity(2000), Capacity(1000), saved), 1)
    return ledger


def test_made_up_policy_names_do_not_add_series():
    Counters({"overcommit"}).add({"forger": ledger_with("overcommit", *"abcdefg")}, now=0)

    by_policy = {s.labels["policy"]: s.value for s in exported("forger") if "policy" in s.labels}
    assert by_policy == {"overcommit": 1, "other": 7}


def test_the_series_of_a_namespace_go_an_hour_after_its_last_pod():
    counters = Counters(())
    counters.add({"gone": ledger_with("a"), "busy": ledger_with("a")}, now=0)
    counters.add({"busy": ledger_with("a")}, now=3000)

    counters.drop_idle(now=3500)
    assert exported("gone")
    counters.drop_idle(now=3700)
    assert (bool(exported("gone")), bool(exported("busy"))) == (False, True)
