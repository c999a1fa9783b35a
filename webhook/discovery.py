"""Finding the installed policies."""

from policies.core.registry import Registry, builtin_policies


def load_registry() -> Registry:
    return Registry(builtin_policies())
