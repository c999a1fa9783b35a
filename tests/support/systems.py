"""The pods in tests/unit/policies/core/systems/fixtures, where each system has a file.

`pods` maps a workload to the metadata of its pods at admission, and `lookalikes` does so for
pods that are not the system's. `$random` and `$number` differ from run to run, and `controller`
stands for an owner reference. A pod's own `endsByDeletion` overrides the file's.
"""

from string import Template

import yaml

from tests.harness.tools import ROOT
from tests.support.builders import container, pod

FIXTURES = {
    path.stem: path.read_text()
    for path in sorted((ROOT / "tests/unit/policies/core/systems/fixtures").glob("*.yaml"))
}
_RANDOM = ("x7k2p", "bcdfg", "9zq4w", "m2m2m", "24v68", "tr5nd")
RUNS = range(len(_RANDOM))


def fixture(system, run=0):
    text = Template(FIXTURES[system]).substitute(
        random=_RANDOM[run], number=1001 + run, hash=f"5d9c7b6f8{4 + run}"
    )
    return yaml.load(text, yaml.CSafeLoader)


def pods_of(system, run=0, section="pods"):
    """By workload, a pod that asks for 4Gi."""
    found = fixture(system, run)
    policy = "Always" if found.get("service") else "Never"
    return {
        workload: pod(container("app", memory="4Gi"), restartPolicy=policy)
        | {"metadata": _metadata(**written)}
        for workload, written in found.get(section, {}).items()
    }


def _metadata(controller=None, **metadata):
    metadata.pop("endsByDeletion", None)
    if controller:
        kind, name = controller.split("/")
        metadata["ownerReferences"] = [{"kind": kind, "name": name, "controller": True}]
    return metadata


def stored_name(manifest):
    metadata = manifest["metadata"]
    return metadata.get("name") or f"{metadata['generateName'][:58]}q8w2z"
