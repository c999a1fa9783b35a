"""Pages and the clock of the client for the Kubernetes API, against the real API server."""

import time
from types import SimpleNamespace

import orjson
import pytest

from webhook.cluster import api as module
from webhook.cluster.api import Api

PAGE_BYTES = 40_000


def test_pages_shrink_for_large_objects_and_grow_again_and_lose_none(control_plane, monkeypatch):
    monkeypatch.setattr(module, "_PAGE_BYTES", PAGE_BYTES)
    kube = control_plane.kube
    namespace = kube.namespace({})
    sizes = [1] * 3 + [15_000] * 6 + [2 * PAGE_BYTES] + [1] * 20
    names = [f"map-{number:02}" for number in range(len(sizes))]
    for name, size in zip(names, sizes, strict=True):
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"text": "x" * size}}
        kube.create(manifest | {"metadata": {"name": name, "labels": {"a": "b"}}}, namespace)

    path = f"/api/v1/namespaces/{namespace}/configmaps"
    pages = list(Api(kube.kubeconfig).pages(path, {"labelSelector": "a=b"}))

    assert [item["metadata"]["name"] for page in pages for item in page["items"]] == names
    assert all(len(orjson.dumps(each)) < PAGE_BYTES or len(each["items"]) == 1 for each in pages)
    assert len({each["metadata"]["resourceVersion"] for each in pages}) == 1
    assert len(pages) < 16


@pytest.mark.parametrize("ahead", [0, -2 * 3600, 36 * 86_400])
def test_the_time_is_the_api_servers_once_it_has_answered(control_plane, monkeypatch, ahead):
    clock = SimpleNamespace(time=lambda: time.time() + ahead, monotonic=time.monotonic)
    monkeypatch.setattr(module, "time", clock)
    api = Api(control_plane.kube.kubeconfig)
    assert api.now() == pytest.approx(clock.time(), abs=60)

    api.get("/version")
    assert api.now() == pytest.approx(time.time(), abs=60)

    ahead += 86_400
    assert api.now() == pytest.approx(time.time(), abs=60)
