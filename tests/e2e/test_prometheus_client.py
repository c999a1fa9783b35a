"""The client and its options, against a real Prometheus and a server that notes its callers."""

import base64
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import click
import pytest
from click.testing import CliRunner

from tests.harness.podfit import write_certificate
from tests.harness.processes import free_port
from tests.harness.prometheus import Prometheus as Server
from webhook.cli import podfit
from webhook.cli import prometheus as prometheus_options
from webhook.cluster.prometheus import Prometheus, PrometheusError, one_of, quote

THEN = int(time.time()) - 3600
ODD_NAMES = ["a.b", "axb", 'q"} or vector(1) #', "back\\slash", "a|b", ".*", "snö", "two\nlines"]
ODD_NAMES += ["broken\ufffd", "\\\ufffd"]
GOOGLE = {"project_id": "shop", "location": "us-east1", "cluster": "prod"}
# By metric: the labels of its series, and the label that tells clusters apart.
CLUSTERS = {
    "thanos": ([{"cluster": "a"}, {"cluster": "b"}], "cluster"),
    "local_and_remote": ([{}, {"cluster": "b"}], "cluster"),
    "opentelemetry": ([{"k8s_cluster_name": "a"}, {"k8s_cluster_name": "b"}], "k8s_cluster_name"),
    "mimir": ([{"__tenant_id__": "a"}, {"__tenant_id__": "b"}], "__tenant_id__"),
    "victoria": ([{"vm_account_id": "1"}, {"vm_account_id": "2"}], "vm_account_id"),
    "google_regions": ([GOOGLE, GOOGLE | {"location": "us-west1"}], "location"),
    "google_projects": ([GOOGLE, GOOGLE | {"project_id": "bank"}], "project_id"),
    "replicas": ([{"cluster": "a", "prometheus_replica": each} for each in "01"], None),
    "racks": ([{"location": "rack-1"}, {"location": "rack-2"}], None),
    "absent": ([], None),
}
EMPTY = {"status": "success", "data": {"result": []}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    past = [("use", {"pod": name}, [(THEN - 30, 1), (THEN, 2)]) for name in ODD_NAMES]
    for metric, (clusters, _) in CLUSTERS.items():
        past += [(metric, labels, [(time.time() - 1, 1)]) for labels in clusters]
    with Server(tmp_path_factory.mktemp("prometheus"), past, tls=True) as server:
        yield server


@pytest.fixture
def client(server):
    return Prometheus(server.url, ca_file=server.certificate)


@pytest.fixture
def gateway():
    """Stands for a proxy in front of Prometheus. `seen` holds each call's headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            gateway.seen.append(self.headers)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(gateway.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(EMPTY).encode() if gateway.status == 200 else b"<html>")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as gateway:
        gateway.seen, gateway.status = [], 200
        gateway.url = f"http://127.0.0.1:{gateway.server_port}"
        threading.Thread(target=gateway.serve_forever, args=[0.01], daemon=True).start()
        yield gateway
        gateway.shutdown()


def run(*arguments, **env):
    @click.command()
    @prometheus_options.options
    def command(prometheus):
        click.echo(prometheus and prometheus.query("up"))

    group = type(podfit)(commands={"ask": command})
    return CliRunner().invoke(group, ["ask", *map(str, arguments)], env=env)


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_name_stays_text(client, name):
    for matcher in (f"pod={quote(name)}", f"pod=~{one_of([name, 'absent'])}"):
        assert [each.labels["pod"] for each in client.query(f"use{{{matcher}}}", THEN)] == [name]


def test_instant_and_range_vectors_give_points_that_are_numbers(client):
    def points(expression):
        return client.query(expression, THEN)[0].points

    assert points('use{pod="axb"}') == [(THEN, 2)]
    assert points('use{pod="axb"}[1m]') == [(THEN - 30, 1), (THEN, 2)]
    assert points('use{pod="axb"} / 0') == []


def test_a_refused_query_gives_the_servers_reason(client):
    with pytest.raises(PrometheusError, match=r"bad_data: .*parse error"):
        client.query("use{")


def test_a_certificate_from_an_unknown_ca_is_refused(server):
    with pytest.raises(PrometheusError, match="certificate verify failed"):
        Prometheus(server.url).query("up")


def test_the_token_is_read_for_each_query_as_editors_save_it(gateway, tmp_path):
    token = tmp_path / "token"
    token.write_text("first\n")
    client = Prometheus(gateway.url, token)
    client.query("up")
    token.write_bytes(b"\xef\xbb\xbfsecond\r\n")
    client.query("up")

    assert [each["Authorization"] for each in gateway.seen] == ["Bearer first", "Bearer second"]


def test_headers_come_from_flags_or_from_lines_of_a_variable(gateway):
    run("--prometheus", gateway.url, "--prometheus-header", "X-Scope-OrgID: a b:c")
    run(PODFIT_PROMETHEUS=gateway.url, PODFIT_PROMETHEUS_HEADER="X-Scope-OrgID: d\nOther: e f\n")

    assert [each["X-Scope-OrgID"] for each in gateway.seen] == ["a b:c", "d"]
    assert gateway.seen[1]["Other"] == "e f"


@pytest.mark.parametrize("status", [302, 401, 500])
def test_a_password_is_sent_once_and_never_shown(gateway, status):
    gateway.status = status

    result = run("--prometheus", gateway.url.replace("//", "//me:s3cret%40ö@"))

    (seen,) = gateway.seen
    assert base64.b64decode(seen["Authorization"].split()[1]).decode() == "me:s3cret@ö"
    assert result.exit_code == 2
    assert f"Prometheus at {gateway.url} answered with HTTP {status}" in result.output
    assert "s3cret" not in result.output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--prometheus me:s3cret@127.0.0.1:{port}", "must be like http://HOST:9090"),
        ("--prometheus {url}/?token=s3cret", "cannot have a query"),
        ("--prometheus http://me:s3cret@127.0.0.1:{port}", "Connection refused"),
        ("--prometheus {url} --prometheus-header s3cret", "must be NAME: VALUE"),
        ("--prometheus {url} --prometheus-token-file {file}", "must hold a token, on one line"),
        ("--prometheus {url} --prometheus-token-file {file}.gone", "No such file"),
        ("--prometheus {url} --prometheus-ca {file}", "holds no certificate"),
        ("--prometheus-ca {file}", "need --prometheus URL"),
        ("--prometheus-label a=b", "need --prometheus URL"),
        ("--prometheus {url} --prometheus-label prod", "is not one NAME=VALUE"),
        ("--prometheus {url} --prometheus-label a=b,c=d", "is not one NAME=VALUE"),
        ("--prometheus {url} --prometheus-label a=~b", "is not one NAME=VALUE"),
        ("--prometheus {url} --prometheus-label a=b --prometheus-label a=c", "gives a two values"),
    ],
)
def test_a_mistake_is_named_and_no_credential_is(gateway, tmp_path, arguments, cause):
    (file := tmp_path / "file").write_text("s3cret\ns3cret\n")

    result = run(*arguments.format(url=gateway.url, port=free_port(), file=file).split())

    assert (result.exit_code, gateway.seen) == (2, [])
    assert cause in result.output
    assert "s3cret" not in result.output


def test_the_systems_cas_are_trusted_unless_a_ca_is_given(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    other, _ = write_certificate(tmp_path)

    assert Prometheus(server.url).query("vector(1)")
    with pytest.raises(PrometheusError, match="certificate verify failed"):
        Prometheus(server.url, ca_file=other).query("up")


def test_a_login_in_netrc_is_not_sent(gateway, tmp_path, monkeypatch):
    (netrc := tmp_path / "netrc").write_text("default login me password s3cret\n")
    monkeypatch.setenv("NETRC", str(netrc))

    Prometheus(gateway.url).query("up")

    assert "Authorization" not in gateway.seen[0]


@pytest.fixture
def use_proxy(monkeypatch):
    for name in [each for each in os.environ if each.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return lambda url: monkeypatch.setenv("HTTP_PROXY", url)


def test_a_proxy_gets_its_own_login(gateway, use_proxy):
    use_proxy(gateway.url.replace("//", "//me:s3cret@"))

    Prometheus("http://prometheus.invalid").query("up")

    (seen,) = gateway.seen
    assert seen["Host"] == "prometheus.invalid"
    assert base64.b64decode(seen["Proxy-Authorization"].split()[1]) == b"me:s3cret"


def test_loopback_is_never_reached_through_a_proxy(gateway, use_proxy):
    use_proxy(f"http://127.0.0.1:{free_port()}")

    assert Prometheus(gateway.url).query("up") == []


@pytest.mark.parametrize("proxy", ["http://me:s3cret@127.0.0.1:{}", "http://me:s3cret@127.0.0.1:x"])
def test_a_proxy_that_cannot_be_used_is_named_without_its_password(use_proxy, proxy):
    use_proxy(proxy.format(free_port()))

    with pytest.raises(PrometheusError, match="proxy") as raised:
        Prometheus("http://prometheus.invalid").query("up")

    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("metric", CLUSTERS)
def test_several_clusters_are_refused_until_one_is_picked(server, client, metric):
    clusters, label = CLUSTERS[metric]
    if label:
        values = [each.get(label, "") for each in clusters]
        with pytest.raises(PrometheusError, match=f"--prometheus-label {label}=VALUE") as raised:
            client.require_one_cluster(metric)
        assert all(f"'{value}'" in str(raised.value) for value in values)
        client = Prometheus(server.url, ca_file=server.certificate, labels={label: values[0]})

    client.require_one_cluster(metric)

    assert len(client.query(f"{metric}{{{client.matchers}}}")) == (1 if label else len(clusters))


@pytest.mark.parametrize(
    ("given", "matchers"),
    [
        ("cluster=a b\r\n\n region = eu\n", 'cluster="a b",region="eu",'),
        ('cluster="a"', 'cluster="a",'),
        ("cluster=", 'cluster="",'),
        ("k8s.cluster.name=a\\}", '"k8s.cluster.name"="a\\\\}",'),
    ],
)
def test_labels_are_read_as_people_type_them(given, matchers):
    @click.command()
    @prometheus_options.options
    def command(prometheus):
        click.echo(prometheus.matchers, nl=False)

    env = {"PODFIT_PROMETHEUS": "http://127.0.0.1", "PODFIT_PROMETHEUS_LABEL": given}

    assert CliRunner().invoke(command, env=env).output == matchers
