"""Which cluster to call and as whom, chosen by kubectl's rules."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import urllib3
import yaml
from kubernetes import config as kube_config
from kubernetes.client import Configuration
from kubernetes.config import incluster_config

from webhook.cluster.exec_plugin import run_plugin
from webhook.cluster.transport import connection_pool
from webhook.runtime.errors import UserError

_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class KubeconfigError(UserError):
    """There are no usable credentials."""


class Connection(NamedTuple):
    settings: Configuration
    pool: urllib3.PoolManager
    namespace: str
    impersonation: tuple[tuple[str, str], ...] = ()
    # When a plugin's credentials run out, as a Unix time.
    expires_at: float = math.inf
    # None for a pod's own service account.
    context: str | None = None


def connect(kubeconfig: str | None, context: str | None, *, as_pod: bool = False) -> Connection:
    """Use `kubeconfig`, else $KUBECONFIG, else ~/.kube/config. If that is empty, use the pod's.

    With `as_pod`, no file is read.
    """
    named = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    try:
        paths = [Path(each).expanduser() for each in named.split(os.pathsep) if each]
        paths = [path for path in paths if not as_pod and path.exists()]
        current, entries = _merge(paths)
        if context or current:
            return _from_context(context or current, entries)
        if not kubeconfig and os.environ.get("KUBERNETES_SERVICE_HOST"):
            named = "the pod's service account"
            return _from_pod()
        cause = "it has no current-context" if paths else "there is no such file"
    except (yaml.YAMLError, UnicodeError):
        # The parser's message would quote the file, credentials included.
        cause = "it is not YAML"
    except (TypeError, AttributeError, LookupError):
        cause = "it is not a kubeconfig"
    except Exception as error:  # noqa: BLE001 - the library's login methods raise many types
        cause = getattr(error, "strerror", None) or str(error)
    raise KubeconfigError(f"cannot use {named}: {cause}")


def _merge(paths: list[Path]) -> tuple[str, dict[tuple[str, str], Any]]:
    """The current context, and entries by section and name. The first file to set one wins."""
    current, entries = "", {}
    for path in reversed(paths):
        document = yaml.safe_load(path.read_bytes()) or {}
        current = str(document.get("current-context") or current)
        for section in ("cluster", "user", "context"):
            for entry in document.get(f"{section}s") or ():
                body = {key: value for key, value in (entry.get(section) or {}).items() if value}
                # Paths are relative to the file that holds them.
                body |= {key: str(path.parent / body[key]) for key in _FILE_KEYS if key in body}
                if "/" in body.get("exec", {}).get("command", ""):
                    body["exec"]["command"] = str(path.absolute().parent / body["exec"]["command"])
                entries[section, str(entry["name"])] = body
    return current, entries


def _from_context(name: str, entries: dict[tuple[str, str], Any]) -> Connection:
    def entry(section: str, name: object) -> Any:
        if (section, str(name)) not in entries:
            raise KubeconfigError(f"it has no {section} named {name!r}")
        return entries[section, str(name)]

    context = entry("context", name)
    cluster = entry("cluster", context.get("cluster", ""))
    user = entry("user", context["user"]) if "user" in context else {}
    expires_at = run_plugin(user, cluster) if "exec" in user else math.inf
    if "://" not in cluster["server"]:
        cluster["server"] = f"https://{cluster['server']}"
    chosen = {"cluster": cluster, "user": user, "context": {"cluster": name, "user": name}}
    alone = {f"{section}s": [{"name": name, section: body}] for section, body in chosen.items()}
    kube_config.load_kube_config_from_dict(alone, name, settings := Configuration(proxy=""))
    pool = connection_pool(settings, cluster.get("proxy-url"))
    namespace = str(context.get("namespace", "default"))
    return Connection(settings, pool, namespace, _impersonation(user), expires_at, name)


def _impersonation(user: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    headers = {
        "User": [user.get("as")],
        "Uid": [user.get("as-uid")],
        "Group": user.get("as-groups", ()),
        **{f"Extra-{quote(k, safe='')}": v for k, v in user.get("as-user-extra", {}).items()},
    }
    return tuple((f"Impersonate-{k}", str(v)) for k, values in headers.items() for v in values if v)


def _from_pod() -> Connection:
    kube_config.load_incluster_config(settings := Configuration(proxy=""))
    file = Path(incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace")
    namespace = file.read_text().strip() if file.exists() else "default"
    return Connection(settings, connection_pool(settings), os.getenv("POD_NAMESPACE") or namespace)
