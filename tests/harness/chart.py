"""Helm, and the chart as it renders. `python -m tests.harness.chart` writes the kustomize base."""

import json
import subprocess

import yaml

from tests.harness.tools import ROOT, tool

CHART = ROOT / "charts" / "podfit"
KUSTOMIZE_BASE = ROOT / "manifests" / "podfit.yaml"


def helm(*arguments, values=None, program="helm"):
    command = [tool(program), *map(str, arguments), *(["--values=-"] if values else [])]
    return subprocess.run(
        command, input=json.dumps(values), capture_output=True, text=True, check=False
    )


def succeeded(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def template(*flags, release="podfit", namespace="podfit", **options):
    return helm(
        "template", release, CHART, "-n", namespace, "--kube-version=1.30.0", *flags, **options
    )


def render(values=None, *flags, **options):
    """The rendered objects, by kind and name."""
    text = succeeded(template("--skip-tests", *flags, values=values, **options))
    objects = filter(None, yaml.load_all(text, yaml.CSafeLoader))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def kustomize_base():
    lines = succeeded(template("--skip-tests")).splitlines()
    kept = (line for line in lines if line and not line.endswith("managed-by: Helm"))
    return "\n".join(["# Written by `make manifests` from charts/podfit.", *kept, ""])


if __name__ == "__main__":
    KUSTOMIZE_BASE.write_text(kustomize_base())
