"""What a preview takes over from the podfit that is installed, if one is."""

from http import HTTPStatus
from typing import NamedTuple

from policies.core.engine.review import Engine
from policies.core.model.pod import Json
from webhook.cluster.api import Api, ApiError
from webhook.config.installation import find_installations, installed_config
from webhook.documents.load import DocumentError

_NAME_LABEL = "kubernetes.io/metadata.name"
# The chart leaves this namespace out, whatever its labels.
_ALWAYS_LEFT_OUT = {
    "matchExpressions": [{"key": _NAME_LABEL, "operator": "NotIn", "values": ["kube-system"]}]
}


class Installed(NamedTuple):
    # With the installed config, unless `--config` has given another.
    engine: Engine
    namespace_selector: Json | None = _ALWAYS_LEFT_OUT
    # Why the config is the built-in one, if that may mislead.
    doubt: str | None = None
    absent: bool = False


def read_installed(api: Api, engine: Engine, *, keep_config: bool) -> Installed:
    installed = Installed(engine)
    try:
        match find_installations(api):
            case []:
                return Installed(engine, absent=True)
            case [only] if only.webhook and only.service:
                installed = Installed(engine, only.webhook.get("namespaceSelector"))
                if keep_config:
                    return installed
                config = installed_config(api, only.service, engine.registry)
                return installed._replace(engine=Engine(engine.registry, config))
        cause = "podfit is installed more than once, or without a Service"
    except DocumentError as error:
        cause = str(error)
    except ApiError as error:
        if error.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            raise
        cause = "podfit's config cannot be read from the cluster"
    doubt = f"{cause}, so the built-in profiles are used, with no rules; --config gives others"
    return installed if keep_config else installed._replace(doubt=doubt)
