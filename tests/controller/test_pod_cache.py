from tests.harness.processes import eventually
from tests.support.builders import container, pod
from webhook.cluster.api import Api
from webhook.controller.pods import PodCache


def test_each_job_sees_its_own_summaries_whatever_the_others_select_or_fail_to_read(kube):
    namespace = kube.namespace({})
    for role in ("web", "odd", "batch"):
        kube.create(pod(container("app"), labels={"role": role}), namespace)

    def role(stored):
        metadata = stored.metadata
        return metadata["labels"]["role"] if metadata["namespace"] == namespace else None

    def web_only(stored):
        if role(stored) == "odd":
            raise ValueError("unreadable")
        return "seen" if role(stored) == "web" else None

    cache, removed = PodCache(Api(kube.kubeconfig)), []
    narrow = cache.view(web_only, {"labelSelector": "role=web"})
    wide = cache.view(role, on_remove=removed.append)
    cache.watch.start()

    eventually(lambda: cache.watch.synced)
    assert (narrow(), sorted(wide())) == (["seen"], ["batch", "odd", "web"])

    kube.request("DELETE", f"/api/v1/namespaces/{namespace}/pods", labelSelector="role=odd")
    assert eventually(lambda: removed) == ["odd"]
