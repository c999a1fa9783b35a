"""A clock and an API server that follow a script, so that minutes of watching take no time."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from webhook.cluster import cache, watch


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(watch, "time", clock)
    monkeypatch.setattr(cache, "time", clock)
    return clock


class ScriptedApi:
    """`items` is what a list gives, or an error. `stream` is the script of the next watch.

    A step of that script is seconds to let pass, an event, an error to raise or a function to call.
    """

    def __init__(self, clock):
        self.clock = clock
        self.items, self.stream, self.refusal = [], [], None
        self.calls = []

    def lacks(self, _path, error):
        return error.status == 404

    def pages(self, path, query):
        self.calls.append("list")
        if isinstance(self.items, Exception):
            raise self.items
        yield {"metadata": {"resourceVersion": "1"}, "items": self.items}

    @contextmanager
    def watch(self, path, query, timeout):
        self.calls.append(f"watch from {query['resourceVersion']}")
        self.query, self.timeout = query, timeout
        if self.refusal:
            raise self.refusal
        yield self._events()

    def _events(self):
        for step in self.stream:
            match step:
                case int() | float():
                    self.clock.now += step
                case Exception():
                    raise step
                case dict():
                    yield step
                case _:
                    step()


@pytest.fixture
def api(clock):
    return ScriptedApi(clock)
