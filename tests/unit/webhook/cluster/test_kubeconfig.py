"""Which cluster is chosen. tests/e2e/test_kubeconfigs.py tests the calls that follow."""

import json

import pytest
from kubernetes.config import incluster_config

from tests.harness.podfit import write_certificate
from webhook.cluster.api import Api
from webhook.cluster.kubeconfig import KubeconfigError, connect


def write(path, *names, current=None, encoding="utf-8"):
    document = {
        "clusters": [{"name": each, "cluster": {"server": f"{each}.invalid"}} for each in names],
        "contexts": [{"name": n, "context": {"cluster": n, "namespace": n}} for n in names],
        "current-context": current,
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document), encoding)
    return str(path)


def chosen(kubeconfig=None, context=None):
    connection = connect(kubeconfig, context)
    return connection.settings.host, connection.namespace


@pytest.fixture
def in_a_pod(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("secret")
    (tmp_path / "namespace").write_text("own\n")
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", write_certificate(tmp_path)[0])
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "own.invalid")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.delenv("POD_NAMESPACE", raising=False)


def test_a_pods_own_cluster_is_the_last_resort(in_a_pod, tmp_path, monkeypatch):
    assert chosen() == ("https://own.invalid:443", "own")
    with pytest.raises(KubeconfigError, match="no context named 'staging'"):
        chosen(context="staging")
    with pytest.raises(KubeconfigError, match="no such file"):
        chosen(str(tmp_path / "missing"))

    write(tmp_path / ".kube/config", "home", "staging", current="home")
    assert chosen() == ("https://home.invalid", "home")
    assert chosen(context="staging") == ("https://staging.invalid", "staging")

    monkeypatch.setenv("KUBECONFIG", write(tmp_path / "env", "env", current="env"))
    assert chosen()[1] == "env"
    assert chosen(write(tmp_path / "flag", "flag", current="flag"))[1] == "flag"


def test_the_client_knows_the_name_of_its_context(in_a_pod, tmp_path):
    path = write(tmp_path / "config", "home", "staging", current="home")

    assert [Api(path).context, Api(path, "staging").context, Api().context] == [
        *("home", "staging", None)
    ]


@pytest.mark.parametrize(("first", "host"), [("home", "home.invalid"), (None, "own.invalid:443")])
def test_a_new_login_stays_with_the_first_cluster(in_a_pod, tmp_path, first, host):
    write(tmp_path / ".kube/config", "home", "staging", current=first)
    api = Api()
    api._connection = expired = api._connection._replace(expires_at=0)
    write(tmp_path / ".kube/config", "home", "staging", current="staging")

    renewed = api._logged_in()

    assert renewed is not expired
    assert renewed.settings.host == f"https://{host}"


def test_of_several_files_the_first_wins_and_empty_ones_do_no_harm(tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    write(tmp_path / "a", "a", current="b")
    write(tmp_path / "b", "b", "c", current="c")
    files = (str(tmp_path / name) for name in ("missing", "empty", "a", "b"))
    monkeypatch.setenv("KUBECONFIG", ":".join(files))

    assert chosen() == ("https://b.invalid", "b")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(tmp_path, encoding):
    assert chosen(write(tmp_path / "config", "a", current="a", encoding=encoding))[1] == "a"


CONTEXT = b"current-context: a\ncontexts: [{name: a, context: {cluster: c, user: u}}]\n"
CLUSTER = CONTEXT + b"users: [{name: u}]\nclusters: [{name: c, cluster: {server: c.invalid, %s}}]"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "there is no such file"),
        (b"", "it has no current-context"),
        (b"token: [secret", "it is not YAML"),
        (b"\xff\xfe\xff", "it is not YAML"),
        (b"hello", "it is not a kubeconfig"),
        (b"users: [{name: a}, {user: {token: secret}}]", "it is not a kubeconfig"),
        (b"kind: Pod", "it has no current-context"),
        (CONTEXT, "it has no cluster named 'c'"),
        (CONTEXT + b"clusters: [{name: c}]", "it has no user named 'u'"),
        (CLUSTER % b"certificate-authority: ca.crt", "File does not exist: /.*/ca.crt"),
        (CLUSTER % b"certificate-authority-data: c2VjcmV0", "no certificate"),
        (CLUSTER % b"proxy-url: 'ftp://me:secret@proxy.invalid'", "unsupported scheme ftp"),
    ],
)
def test_an_unusable_kubeconfig_is_refused_with_its_cause(tmp_path, content, cause):
    path = tmp_path / "kubeconfig"
    if content is not None:
        path.write_bytes(content)

    with pytest.raises(KubeconfigError, match=cause) as refusal:
        connect(str(path), None)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("api.invalid", "", True),
        ("api.invalid", ".invalid", False),
        ("192.0.2.7:6443", "192.0.2.0/24", False),
        ("127.0.0.1:6443", "", False),
        ("localhost:6443", "", False),
        ("[::1]:6443", "", False),
    ],
)
def test_the_environments_proxy_is_used_as_go_uses_it(
    tmp_path, monkeypatch, server, no_proxy, proxied
):
    path = tmp_path / "config"
    path.write_bytes(CLUSTER.replace(b"c.invalid", b"'https://%s'" % server.encode()) % b"")
    monkeypatch.setenv("https_proxy", "proxy.invalid:3128")
    monkeypatch.setenv("no_proxy", no_proxy)

    proxy = connect(str(path), None).pool.proxy

    assert (proxy and proxy.url) == ("http://proxy.invalid:3128" if proxied else None)
