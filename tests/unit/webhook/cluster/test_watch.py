import logging
import weakref

import pytest
from prometheus_client import REGISTRY

from policies.core.model.parsing import UnreadableError
from webhook.cluster.api import ApiError
from webhook.cluster.watch import Watched

BROKEN = ApiError("no usable answer")
EXPIRED = {"type": "ERROR", "object": {"code": 410, "message": "too old resource version"}}


def thing(name, size=1, version="1"):
    return {"metadata": {"name": name, "resourceVersion": version}, "size": size}


def event(change, *arguments, **keywords):
    return {"type": change, "object": thing(*arguments, **keywords)}


def read_size(item):
    if item["size"] == "odd":
        raise UnreadableError("odd size")
    return item["size"]


def metric(name):
    return REGISTRY.get_sample_value(f"podfit_cache_{name}", {"resource": "things"})


@pytest.fixture
def things(api):
    """Listed, and between two watches."""
    watched = Watched(api, "/things", read_size)
    api.items, api.stream = [thing("a"), thing("b")], [300]
    watched.follow()
    api.calls.clear()
    return watched


def test_events_are_applied_and_the_next_watch_begins_at_the_last_bookmark(api, things):
    api.stream = [event("MODIFIED", "a", 2), event("DELETED", "b"), event("ADDED", "c", 3)]
    api.stream += [60, event("BOOKMARK", "", version="9")]

    assert things.follow() == things.follow() == 0

    assert things.by_name() == {"a": 2, "c": 3}
    assert api.calls == ["watch from 1", "watch from 9"]
    assert api.query["timeoutSeconds"] >= 300


def test_an_open_watch_is_trusted_and_its_age_is_that_of_the_last_bookmark(api, things):
    seen = []
    api.stream = [60, event("BOOKMARK", ""), 50, lambda: seen.append((things.current, things.age))]

    things.follow()

    assert seen == [(True, 50)]


def test_a_silent_watch_is_renewed_within_90_seconds_and_is_no_failure(api, things):
    api.stream, failures = [api.timeout, BROKEN], metric("failures_total")

    assert things.follow() == things.follow() == 0

    assert api.timeout <= 90
    assert api.calls == ["watch from 1"] * 2
    assert (things.failure, metric("failures_total")) == (None, failures)


@pytest.mark.parametrize(("seconds", "status"), [(85, None), (85, 500), (0, None)])
@pytest.mark.usefixtures("no_collector")
def test_a_watch_that_broke_is_freed_at_once(api, things, seconds, status):
    errors = weakref.WeakSet()

    def remembered(error):
        errors.add(error)
        return error

    def break_off():
        raise remembered(ApiError("no usable answer", status))

    api.stream = [seconds, break_off]
    things.follow()

    assert api.calls == ["watch from 1"]
    assert not errors


def test_an_outage_ends_trust_in_a_second_and_is_followed_by_a_list(api, clock, things):
    api.refusal = api.items = BROKEN
    started, pauses, trusted = clock.now, [], []
    for _ in range(12):
        pauses.append(things.follow())
        clock.now += pauses[-1]
        trusted.append((things.current, clock.now - started < 1))

    assert all(current == early for current, early in trusted)
    assert pauses[0] <= 0.02
    assert 5 <= pauses[-1] <= 10
    assert things.by_name() == {"a": 1, "b": 1}

    api.refusal, api.items = None, [thing("b", 2)]
    things.follow()
    assert (things.by_name(), things.current, things.failure) == ({"b": 2}, True, None)


def test_watches_that_end_at_once_are_retried_ever_more_slowly(api, things):
    api.stream = []

    assert [things.follow() for _ in range(10)][-1] >= 5
    assert "ended at once" in things.failure


def test_after_an_expired_watch_the_old_copy_serves_for_15_seconds_at_most(api, clock, things):
    api.stream, api.items = [100, EXPIRED], ApiError("the list has expired too", None)
    things.follow()
    clock.now += 14.9
    things.follow()
    assert things.current

    clock.now += 0.2
    assert not things.current
    assert api.calls == ["watch from 1", "list"]


def test_a_copy_that_was_already_behind_gains_nothing_from_an_expired_watch(api, clock, things):
    api.refusal = ApiError("busy", 429, retry_after=30)
    assert things.follow() >= 30
    clock.now += 30
    api.refusal, api.stream = None, [EXPIRED]

    things.follow()

    assert not things.current
    assert api.calls == ["watch from 1"] * 2


def test_a_surprise_does_not_end_the_watching(api, things):
    api.stream = [{"type": "ADDED", "object": {}}]

    assert things.follow() > 0
    assert (things.current, things.failure) == (False, "KeyError")


def test_only_real_changes_are_announced_and_a_removal_gives_the_last_value(api, things):
    removed = []
    things.on_remove = removed.append
    things.changed.clear()
    api.stream = [event("MODIFIED", "a", version="2"), 5]
    things.follow()
    assert not things.changed.is_set()

    api.stream, api.items = [event("DELETED", "a", 7), EXPIRED], []
    things.follow()
    api.stream = [5]
    things.follow()
    assert removed == [7, 1]


@pytest.mark.parametrize("mended", [event("MODIFIED", "a"), event("DELETED", "a", "odd")])
def test_an_unreadable_object_is_set_apart_until_it_is_mended(api, things, mended):
    api.stream = [event("MODIFIED", "a", "odd"), 5]
    things.follow()
    assert (things.by_name(), things.unreadable) == ({"b": 1}, {("", "a"): "odd size"})

    api.stream = [mended, 5]
    things.follow()
    assert not things.unreadable


@pytest.mark.parametrize(("status", "level"), [(403, "WARNING"), (404, "INFO")])
def test_an_optional_kind_may_be_missing_then_come_then_go(api, caplog, status, level):
    caplog.set_level(logging.INFO, "webhook")
    things = Watched(api, "/things", read_size, optional=True)
    api.items = missing = ApiError("not for you", status)
    failures = metric("failures_total")

    assert [things.follow() for _ in range(12)][-1] == 60
    assert [record.levelname for record in caplog.records] == [level]
    assert (metric("forbidden"), metric("failures_total")) == (status == 403, failures)

    api.items, api.stream = [thing("a")], [5]
    things.follow()
    assert (things.by_name(), metric("forbidden")) == ({"a": 1}, 0)

    api.items = api.refusal = missing
    things.follow()
    things.follow()
    assert things.by_name() == ({} if status == 404 else {"a": 1})
