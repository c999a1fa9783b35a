"""A Prometheus that is found by its Service, and reached through a real API server's proxy."""

import contextlib
import json
import select
import socket
import socketserver
import tempfile
import threading
import time

import pytest

from policies.core.model.times import DAY
from tests.harness.control_plane import ControlPlane
from tests.harness.processes import eventually
from tests.harness.prometheus import Prometheus
from tests.support.builders import container, pod
from tests.support.commands import flat, report, run
from tests.support.usage import scraped

WEB = pod(container("app", "2", "4Gi"))
# Endpoints cannot be on loopback. Nothing is sent here: the tunnel goes to Prometheus instead.
POD_ADDRESS = "192.0.2.1"


class Tunnel(socketserver.StreamRequestHandler):
    """The API server's way into the cluster's network, as konnectivity is."""

    def handle(self):
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(self.server.target) as far, contextlib.suppress(OSError):
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    directory, now = tmp_path_factory.mktemp("found"), time.time()
    past = scraped("default", "web", "app", now - 4 * DAY, now, lambda _: (200, 400), 120)
    with contextlib.ExitStack() as stack:
        prometheus = stack.enter_context(Prometheus(directory / "prometheus"))
        prometheus.add(past)
        path = f"{stack.enter_context(tempfile.TemporaryDirectory())}/tunnel"
        tunnel = stack.enter_context(socketserver.ThreadingUnixStreamServer(path, Tunnel))
        tunnel.target, tunnel.daemon_threads = ("127.0.0.1", prometheus.port), True
        threading.Thread(target=tunnel.serve_forever, daemon=True).start()
        stack.callback(tunnel.shutdown)
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": path}}}
        egress = {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}],
        }
        (directory / "egress.json").write_text(json.dumps(egress))
        flags = [f"--egress-selector-config-file={directory / 'egress.json'}"]
        found = stack.enter_context(
            ControlPlane(directory, controllers=False, apiserver_flags=flags)
        )
        eventually(lambda: found.kube.try_create(named(WEB, "web"), "default").ok)
        add_services(found.kube)
        yield found


def named(manifest, name, **labels):
    return {"apiVersion": "v1", **manifest, "metadata": {"name": name, "labels": labels}}


def add_services(kube):
    """The first that is tried has no pod."""
    ports = [{"name": "reloader-web", "port": 8080}, {"name": "http-web", "port": 9090}]
    service = {"kind": "Service", "spec": {"ports": ports}}
    server = kube.create(named(pod(container("app")), "server"), "kube-public").body
    kube.patch(f"{kube.path(server)}/status", {"status": {"podIPs": [{"ip": POD_ADDRESS}]}})
    target = {"kind": "Pod", "namespace": "kube-public", "name": "server"}
    subset = {"addresses": [{"ip": POD_ADDRESS, "targetRef": target}], "ports": ports}
    for manifest in (
        named(service, "abandoned", app="prometheus-server"),
        named(service, "metrics", app="kube-prometheus-stack-prometheus"),
        named({"kind": "Endpoints", "subsets": [subset]}, "metrics"),
    ):
        kube.create(manifest, "kube-public")


def test_an_audit_with_nothing_set_up_says_what_could_be_saved(plane):
    text = flat(run("audit", "--kubeconfig", plane.kube.kubeconfig, "-n", "default").stdout)

    assert "1.78 cores less" in text
    assert "Measured by: Prometheus at http://metrics.kube-public.svc:9090 for 1 workload" in text
    assert "Warning" not in text


def test_a_live_explanation_uses_it_too(plane):
    flags = "--live", "--kubeconfig", plane.kube.kubeconfig, "--set", "right-size=true"

    (found,) = report(named(WEB, "web"), flags=flags)["workloads"]

    assert found["podRequests"]["after"]["cpu"] == "220m"


def test_whoever_may_not_use_the_proxy_is_told_the_way_round(plane):
    rules = [{"apiGroups": ["*"], "resources": ["pods", "services"], "verbs": ["list"]}]
    kubeconfig = plane.write_kubeconfig("viewer", plane.service_account("viewer", rules)())

    text = flat(eventually(lambda: run("audit", "--kubeconfig", kubeconfig).stdout))

    assert "After: not known" in text
    assert "kubectl port-forward -n kube-public" in text
