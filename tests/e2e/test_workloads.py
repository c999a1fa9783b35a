import pytest

from policies.core.model.parsing import read_pod
from policies.core.settings.config import BUILTIN_PROFILES
from tests.harness.tools import ROOT
from tests.support.builders import record_of
from tests.support.workloads import WORKLOADS, needs_workloads
from webhook.documents.load import load_objects


def pods_and_limit_ranges(folder):
    for path in sorted(path for path in folder.rglob("*") if path.suffix in (".yaml", ".json")):
        objects = list(load_objects(path.read_bytes(), path.name))
        for each in objects:
            template = each if each["kind"] == "Pod" else each.get("spec", {}).get("template")
            if template:
                metadata = {"generateName": "pod-", "labels": template["metadata"].get("labels")}
                manifest = {
                    "apiVersion": "v1",
                    "kind": "Pod",
                    "metadata": metadata,
                    "spec": template["spec"],
                }
                yield (
                    manifest,
                    [
                        o | {"metadata": {"name": "limits"}}
                        for o in objects
                        if o["kind"] == "LimitRange"
                    ],
                )


@pytest.mark.parametrize("profile", BUILTIN_PROFILES)
@pytest.mark.parametrize(
    "folder",
    [ROOT / "manifests/examples", pytest.param(WORKLOADS, marks=needs_workloads)],
    ids=["examples", "other projects"],
)
def test_real_pods_are_admitted_under_every_built_in_profile(kube, folder, profile):
    labels = {"mode": "enforce", "profile": profile}
    plain, changed = kube.namespace(labels), 0

    for manifest, limit_ranges in pods_and_limit_ranges(folder):
        namespace = kube.namespace(labels, *limit_ranges) if limit_ranges else plain
        stored = kube.create(manifest, namespace, dry_run=True).body
        changed += bool((record_of(stored) or {}).get("changes"))
        assert read_pod(stored).qos_class == stored["status"]["qosClass"]

    assert changed
