import os
import pty
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.harness.tools import ROOT
from tests.support.commands import flat, run
from tests.support.offline import registry

BIN = Path(sys.executable).parent
EXAMPLE = ROOT / "manifests" / "examples" / "ci-pod.yaml"


def process(*arguments, program="podfit", **env):
    command = [BIN / program, *arguments]
    return subprocess.run(
        command, env=os.environ | env, capture_output=True, text=True, check=False
    )


def on_a_terminal(*arguments, **env):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": "", **env}
    subprocess.run([BIN / "podfit", *arguments], stdout=theirs, env=env, check=True)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as screen:
        return screen.read(65536)


def test_colour_is_for_terminals_that_want_it():
    assert b"\x1b[" in on_a_terminal("explain", EXAMPLE)
    assert b"\x1b" not in on_a_terminal("explain", EXAMPLE, NO_COLOR="1")
    assert "\x1b" not in process("explain", EXAMPLE).stdout


def test_the_manual_shows_real_output():
    assert run("explain", EXAMPLE).stdout in (ROOT / "docs/reference/commands.md").read_text()


def test_explain_imports_neither_the_server_nor_a_client():
    imported = process("explain", EXAMPLE, PYTHONPROFILEIMPORTTIME="1").stderr.split()

    assert "pydantic" in imported
    assert not {"kubernetes", "fastapi", "cryptography"} & set(imported)


def test_it_is_a_kubectl_plugin_too():
    assert process("-h", program="kubectl-podfit").stdout.startswith("Usage: kubectl podfit ")
    assert run("--version").stdout == f"podfit {version('podfit')}\n"


def test_a_misspelt_command_gets_one_line_and_a_suggestion():
    result = process("expalin")

    assert result.returncode == 2
    assert result.stderr == "podfit: No such command 'expalin'. Did you mean 'explain'?\n"


def test_bash_completes_profiles():
    script = (
        "source <(podfit completion bash); COMP_WORDS=(podfit explain --profile bu); "
        'COMP_CWORD=3; _podfit_completion podfit; echo "${COMPREPLY[@]}"'
    )
    env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}

    assert subprocess.check_output(["bash", "-c", script], env=env, text=True) == "burst\n"


@pytest.mark.parametrize("command", ["explain", "audit", "check", "policies", "completion"])
def test_help_has_examples_and_fits_80_columns(command):
    text = run(command, "--help").stdout

    assert f"podfit {command}" in text.partition("Examples:")[2]
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("name", registry().policies)
def test_a_policy_lists_every_label(name):
    text = run("policies", name).stdout

    keys = {key for key in registry().keys if key.partition(".")[0] == name}
    assert {f"podfit.io/{key}" for key in keys} <= set(text.split())
    assert max(map(len, text.splitlines())) <= 80
    assert not {"`", "|"} & set(text)


def test_the_overview_includes_the_config_files_profiles(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("profiles: {ci: {limit-ratio: {cpu: 6}}}\nunavailable: [opportunistic]")

    text = flat(run("policies", "--config", config).stdout)

    assert "ci limit-ratio.cpu=6" in text
    assert "step-fold on Makes containers" in text
    assert "opportunistic unavailable" in text


@pytest.mark.parametrize("command", ["audit", "check"])
def test_a_missing_kubeconfig_is_bad_usage(command, tmp_path):
    result = run(command, "--kubeconfig", tmp_path / "absent")

    assert result.exit_code == 2
    assert f"cannot use {tmp_path}/absent" in result.stderr
