"""The config that an audit goes by when it is given none."""

from http import HTTPStatus

from policies.core.config import Config
from policies.core.registry import Registry
from webhook.cluster.api import Api, ApiError
from webhook.documents.load import DocumentError
from webhook.installation import find_installations, installed_config


def cluster_config(api: Api, registry: Registry) -> tuple[Config, str | None]:
    """The installed podfit's, or else the built-in one, with a warning if that may mislead."""
    try:
        services = [each.service for each in find_installations(api) if each.service]
        if len(services) <= 1:
            return installed_config(api, services[0], registry) if services else Config(), None
        cause = "podfit is installed more than once"
    except DocumentError as error:
        cause = str(error)
    except ApiError as error:
        if error.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            raise
        cause = "podfit's config cannot be read from the cluster"
    return Config(), f"{cause}, so the built-in profiles are used; --config gives others"
