"""Credentials as a pod gets them. Every other test gives podfit a kubeconfig."""

from kubernetes.config import incluster_config

from tests.harness.processes import eventually
from webhook.cluster.api import Api, ApiError

RULES = [{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]}]


def test_a_pods_account_is_used_and_its_token_is_read_again(plane, tmp_path, monkeypatch):
    def name_read():
        try:
            return api.get("/api/v1/namespaces/default")["metadata"]["name"]
        except ApiError as error:
            return error.status

    issue_token, token = plane.service_account("in-cluster", RULES), tmp_path / "token"
    token.write_text("expired")
    authority = plane.directory / "apiserver.crt"
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(authority))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(plane.port))
    api = Api()
    assert name_read() == 401

    token.write_text(issue_token())

    eventually(lambda: name_read() == "default")
