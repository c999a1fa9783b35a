"""The one way to get data that is about a particular pod, such as the TaskRun that owns it.

Whoever needs such data asks for it by `Key`. Whoever runs the engine supplies a `Provider` for
each kind of key: from a cache in the server, from files in `explain`, from lists in `audit`.
"""

from collections.abc import Callable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Key(NamedTuple, Generic[T]):
    """Names one piece of data, of type T, in the pod's own namespace."""

    kind: str
    name: str
    # These two are set if the key comes from an owner reference.
    api_version: str = ""
    uid: str = ""


# Takes a namespace and a key. Returns None if it has no answer.
Provider = Callable[[str, Key[Any]], Any]
Providers = Mapping[str, Provider]


class Lookups:
    """The look-ups of one review. Each key is asked for once, so every policy sees one answer."""

    def __init__(self, namespace: str, providers: Providers) -> None:
        self._namespace = namespace
        self._providers = providers
        self._answers: dict[Key[Any], Any] = {}

    def get(self, key: Key[T]) -> T | None:
        if key not in self._answers:
            provider = self._providers.get(key.kind)
            self._answers[key] = provider(self._namespace, key) if provider else None
        answer: T | None = self._answers[key]
        return answer

    def unanswered(self) -> list[Key[Any]]:
        return [key for key, answer in self._answers.items() if answer is None]


def answering(answers: Mapping[Key[Any], Any]) -> Providers:
    """Providers of answers that have already been fetched."""
    return {key.kind: lambda _namespace, asked: answers.get(asked) for key in answers}
