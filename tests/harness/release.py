"""A Helm release in the loopback cluster, with processes in place of kubelet and kube-proxy."""

import base64
import contextlib
import itertools
import random
import re
import socket
import ssl
import threading

import httpx
from cryptography import x509

from tests.harness.chart import CHART, helm, succeeded
from tests.harness.podfit import PODFIT, Podfit
from tests.harness.processes import Process, eventually
from webhook.tls.renewal import certificates_in


class Release(contextlib.ExitStack):
    """`helm install` of the chart as it is, into a namespace that admits only restricted pods."""

    def __init__(self, plane, directory, values=None, *, name="podfit", program="helm"):
        super().__init__()
        self.plane, self.kube, self.directory = plane, plane.kube, directory
        self.name = self.namespace = name
        self.values, self.program = values or {}, program
        self.replicas = []
        self._proxy = None
        core = f"/api/v1/namespaces/{self.namespace}"
        self.secret_path = f"{core}/secrets/{name}-tls"
        self.service_path = f"{core}/services/{name}"
        self.deployment_path = f"/apis/apps/v1/namespaces/{self.namespace}/deployments/{name}"
        self.configuration_path = (
            f"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{name}"
        )

    def __enter__(self):
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        metadata = {"name": self.namespace, "labels": labels}
        self.kube.try_create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        self.notes = self.helm("install", self.name, CHART, values=self.values)
        self.callback(self.helm, "uninstall", self.name, "--ignore-not-found")
        return self

    def helm(self, *arguments, values=None):
        where = ("--kubeconfig", self.kube.kubeconfig, "--namespace", self.namespace)
        return succeeded(helm(*arguments, *where, values=values, program=self.program))

    def upgrade(self, values):
        self.helm("upgrade", self.name, CHART, values=self.values | values)

    def start(self, count=1):
        """Start replicas at the same moment, and put them behind the Service once ready."""
        spec = self.kube.get(self.deployment_path)["spec"]["template"]["spec"]
        started = [self.enter_context(Replica(self, spec)) for _ in range(count)]
        for replica in started:
            replica.wait_for(spec["containers"][0]["readinessProbe"]["httpGet"]["path"])
        self.replicas += started
        if not self._proxy:
            self._proxy = self.enter_context(_ServiceProxy(self))
        return started

    def finish_rollout(self):
        """Report the Deployment's pods as ready, until only the newest ones are left."""
        pods = f"/api/v1/namespaces/{self.namespace}/pods"
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}

        def rolled_out():
            for each in self.kube.get(pods)["items"]:
                self.kube.patch(f"{pods}/{each['metadata']['name']}/status", {"status": status})
            deployment = self.kube.get(self.deployment_path)
            counts = map(deployment["status"].get, ("replicas", "readyReplicas", "updatedReplicas"))
            seen = deployment["status"].get("observedGeneration")
            wanted = deployment["spec"]["replicas"]
            return seen == deployment["metadata"]["generation"] and set(counts) == {wanted}

        eventually(rolled_out)

    def mark_ready(self):
        """Report the Deployment's pods as ready, and the Service as having endpoints."""
        self.finish_rollout()
        labels = {"kubernetes.io/service-name": self.name}
        endpoints = {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": "endpoints", "labels": labels},
            "addressType": "IPv4",
            # Loopback addresses are refused here, and nothing connects to these.
            "endpoints": [
                {"addresses": [f"192.0.2.{number}"], "conditions": {"ready": True}}
                for number, _ in enumerate(self.replicas, start=1)
            ],
        }
        self.kube.create(endpoints, self.namespace)

    def hang_up(self):
        """Close the API server's connections, so that its next review needs a handshake."""
        self._proxy.hang_up()

    def ca_bundle(self):
        webhook = self.kube.get(self.configuration_path)["webhooks"][0]
        pem = base64.b64decode(webhook["clientConfig"].get("caBundle", ""))
        return certificates_in(pem)

    def review_paths(self):
        webhooks = self.kube.get(self.configuration_path)["webhooks"]
        return {each["clientConfig"]["service"].get("path") for each in webhooks}

    def stored(self, key):
        """A certificate in podfit's own Secret."""
        pem = base64.b64decode(self.kube.get(self.secret_path).get("data", {}).get(key, ""))
        return x509.load_pem_x509_certificate(pem) if pem else None


class Container:
    """A pod's container as a kubelet starts it: its arguments, environment, files and token."""

    def __init__(self, release, spec):
        self._kube, self._namespace, self._spec = release.kube, release.namespace, spec
        (self._container,) = spec["containers"]
        self.address = ".".join(
            ["127", *(str(random.SystemRandom().randint(130, 250)) for _ in "abc")]
        )
        self.root = release.directory / self.address
        self.ports = {
            port["name"]: port["containerPort"] for port in self._container.get("ports", ())
        }
        account = spec["serviceAccountName"]
        path = f"/api/v1/namespaces/{self._namespace}/serviceaccounts/{account}/token"
        token = self._kube.request("POST", path, {"spec": {}}).checked().body["status"]["token"]
        self._kubeconfig = release.plane.write_kubeconfig(self.address, token)

    def start(self):
        self.root.mkdir()
        self.sync_volumes()
        env = {each["name"]: self._value(each) for each in self._container.get("env", ())}
        arguments = [
            re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], each).replace(
                "=/", f"={self.root}/"
            )
            for each in self._container["args"]
        ]
        env |= {"KUBECONFIG": str(self._kubeconfig), "PODFIT_HOST": self.address}
        return Process([*PODFIT, *arguments], self.root / "log", env)

    def sync_volumes(self):
        volumes = {volume["name"]: volume for volume in self._spec.get("volumes", ())}
        for mount in self._container.get("volumeMounts", ()):
            directory = self.root / mount["mountPath"].lstrip("/")
            directory.mkdir(parents=True, exist_ok=True)
            for name, content in self._files(volumes[mount["name"]]).items():
                (directory / name).write_bytes(content)

    def _files(self, volume):
        core = f"/api/v1/namespaces/{self._namespace}"
        if "configMap" in volume:
            data = self._kube.get(f"{core}/configmaps/{volume['configMap']['name']}")["data"]
            return {name: text.encode() for name, text in data.items()}
        if "secret" in volume:
            data = self._kube.get(f"{core}/secrets/{volume['secret']['secretName']}")["data"]
            return {name: base64.b64decode(text) for name, text in data.items()}
        return {}

    def _value(self, variable):
        if "value" in variable:
            return variable["value"]
        if reference := variable["valueFrom"].get("secretKeyRef"):
            files = self._files({"secret": {"secretName": reference["name"]}})
            return files[reference["key"]].decode()
        known = {"metadata.namespace": self._namespace, "metadata.name": self.root.name}
        return known[variable["valueFrom"]["fieldRef"]["fieldPath"]]


class Replica(Podfit):
    def __init__(self, release, spec):
        contextlib.ExitStack.__init__(self)
        self.container = Container(release, spec)
        self.host, self.ports = self.container.address, self.container.ports
        self.admin_port = self.ports[spec["containers"][0]["readinessProbe"]["httpGet"]["port"]]

    def __enter__(self):
        self.http = self.enter_context(httpx.Client(verify=False, trust_env=False, timeout=30))
        self.process = self.container.start()
        self.callback(self.process.kill)
        return self

    def served(self):
        pem = ssl.get_server_certificate((self.host, self.ports["webhook"]))
        return x509.load_pem_x509_certificate(pem.encode())


class _ServiceProxy(contextlib.ExitStack):
    """Listens on the Service's ClusterIP, and hands connections to the replicas in turn."""

    def __init__(self, release):
        super().__init__()
        self._replicas = release.replicas
        service = release.kube.get(release.service_path)["spec"]
        port = service["ports"][0]
        self._target = port["targetPort"]
        self._listener = self.enter_context(
            socket.create_server((service["clusterIP"], port["port"]))
        )
        self.callback(self._listener.shutdown, socket.SHUT_RDWR)
        self._callers = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def hang_up(self):
        callers = self._callers.copy()
        for caller in callers:
            with contextlib.suppress(OSError):
                caller.shutdown(socket.SHUT_WR)
        # Once the API server has closed its end too, it will send nothing more down them.
        eventually(lambda: not callers & self._callers)

    def _accept(self):
        with contextlib.suppress(OSError):
            for turn in itertools.count():
                caller, _ = self._listener.accept()
                replica = self._replicas[turn % len(self._replicas)]
                self._callers.add(caller)
                threading.Thread(target=self._connect, args=(caller, replica), daemon=True).start()

    def _connect(self, caller, replica):
        address = replica.host, replica.ports[self._target]
        with contextlib.suppress(OSError), caller, socket.create_connection(address) as server:
            threading.Thread(target=_copy, args=(server, caller), daemon=True).start()
            _copy(caller, server)
        self._callers.discard(caller)


def _copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
