"""`make demo KEEP=1`, and then every command of docs/tutorial.md in the cluster that it leaves."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.chart import succeeded
from tests.harness.processes import Process, eventually
from tests.harness.tools import MINOR, ROOT
from tests.support.commands import flat

pytestmark = pytest.mark.skipif(MINOR < 33, reason="pods/resize came with Kubernetes 1.33")


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Stands in for the clone, so that the files that the commands write stay out of it."""
    directory = tmp_path_factory.mktemp("demo")
    (directory / "charts").symlink_to(ROOT / "charts")
    return directory


@pytest.fixture(scope="module")
def told(directory):
    """What the demo has printed. Its cluster is still running."""
    command = [sys.executable, "-m", "hack.demo", "--keep", "--report", directory / "demo.html"]
    demo = Process(command, directory / "demo.log")

    def invitation():
        demo.check_running()
        return "Then follow docs/tutorial.md" in demo.output()

    try:
        eventually(invitation, seconds=600, pause=0.2)
        kubeconfig = Path(typed('printf %s "$KUBECONFIG"', demo.output(), directory))
        assert kubeconfig.exists()
        yield demo.output()
    finally:
        demo.popen.terminate()
        demo.popen.wait(120)
    assert not kubeconfig.parent.exists()


def typed(command, told, directory):
    """The output of a command in a terminal into which the demo's `export` lines were pasted."""
    script = "\n".join([*re.findall(r"^ +export .*", told, re.MULTILINE), command])
    options = {"cwd": directory, "capture_output": True, "text": True, "timeout": 180}
    return succeeded(subprocess.run(["bash", "-c", script], check=False, **options))


def assert_shows(output, lines):
    """In this order. Others may lie between them, and `...` stands for what varies."""
    rest = flat(output)
    for line in lines:
        found = re.search(".*?".join(re.escape(flat(part)) for part in line.split("...")), rest)
        assert found, f"{line!r} is missing from:\n{output}"
        rest = rest[found.end() :]


def tutorial_steps():
    """Each command with the lines below it."""
    page = (ROOT / "docs/tutorial.md").read_text().replace("\\\n", "")
    for block in re.findall(r"```\w*\n(.*?)```", page, re.DOTALL):
        assert block.startswith("$ "), block
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *shown = step.splitlines()
            yield command, shown


def test_the_demo_tells_its_story(told, directory):
    assert_shows(
        told,
        (
            "Simulated: ... 9 days of use are made up",
            "Right-sizing would free 3 of 6 nodes",
            "api-... 2 -> 483m 4Gi -> 1294Mi 0",
            "RequestsLowered on Deployment api",
            "SizeRolledBack on Deployment api",
            "api-... 2 4Gi 1",
            "api-... 2 4Gi 0",
            "ledger-... 1 -> 325m 2Gi -> 870Mi 0",
        ),
    )
    assert "made-up-cluster" in (directory / "demo.html").read_text()


def test_the_tutorial_works_as_typed(told, directory):
    """Each command runs once and with no pause, so a step that has to wait must do so itself."""
    steps = list(tutorial_steps())
    assert steps
    for command, shown in steps:
        assert_shows(typed(command, told, directory), shown)
