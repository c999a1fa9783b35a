"""A mirror that can be read across namespaces."""

from typing import TypeVar

from webhook.cluster.mirror import Mirror

T = TypeVar("T")


class WideMirror(Mirror[T]):
    def everything(self) -> list[T]:
        return [each for namespace in list(self._objects) for each in self.values(namespace)]
