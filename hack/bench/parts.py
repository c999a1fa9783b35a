"""The parts of the benchmark. Each is a module whose `run(directory, effort)` returns a Table."""

import importlib
import inspect
import tempfile
from pathlib import Path

import uvloop

from webhook.server.run import tune_for_latency

USUAL_PARTS = (
    "admission",
    "load",
    "crowd",
    "scale",
    "learning",
    "resizing",
    "commands",
    "page",
    "decision",
)
LONG_PARTS = ("endurance", "idle")


def measure(part, effort):
    run = importlib.import_module(f"hack.bench.{part}").run
    with tempfile.TemporaryDirectory(prefix="podfit-bench-") as directory:
        if not inspect.iscoroutinefunction(run):
            return run(Path(directory), effort)
        tune_for_latency()  # The client's own collections would count as the servers' latency.
        return uvloop.run(run(Path(directory), effort))
