"""A kubeconfig's credential plugin. The `kubernetes` package hides its prompts and failures."""

import base64
import json
import math
import os
import subprocess
from typing import Any

from policies.core.model.times import read_time

_CERTIFICATE = {"clientCertificateData": "client-certificate", "clientKeyData": "client-key"}


def run_plugin(user: dict[str, Any], cluster: dict[str, Any]) -> float:
    """Replace the user's `exec` with the credentials that it prints, and return their expiry."""
    plugin = user.pop("exec")
    if user.keys() & {"token", "tokenFile", "client-certificate", "client-certificate-data"}:
        return math.inf
    name = f"the credential plugin {plugin['command']}"
    interactive = os.isatty(0) and plugin.get("interactiveMode") != "Never"
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        extensions = {each["name"]: each["extension"] for each in cluster.get("extensions", ())}
        spec["cluster"] = cluster | {"config": extensions.get("client.authentication.k8s.io/exec")}
    request = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    env = {each["name"]: str(each["value"]) for each in plugin.get("env") or ()}
    try:
        # Its stderr is ours, so the user sees a login code while the plugin waits.
        output = subprocess.check_output(
            [plugin["command"], *map(str, plugin.get("args") or ())],
            stdin=None if interactive else subprocess.DEVNULL,
            env={**os.environ, **env, "KUBERNETES_EXEC_INFO": json.dumps(request)},
        )
        status = json.loads(output)["status"]
        if "clientKeyData" in status:
            for field, key in _CERTIFICATE.items():
                user[f"{key}-data"] = base64.b64encode(status[field].encode())
        if status.get("token") or "clientKeyData" not in status:
            user["token"] = status["token"].split()[0]
        expiry = status.get("expirationTimestamp")
        return read_time(expiry) if expiry else math.inf
    except OSError as error:
        hint = plugin.get("installHint") or ""
        raise ValueError(f"{name} cannot be run: {error.strerror}. {hint}".strip()) from None
    except subprocess.CalledProcessError as error:
        raise ValueError(f"{name} failed with status {error.returncode}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ValueError(f"{name} printed no token or client certificate") from None
