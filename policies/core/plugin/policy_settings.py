"""A policy's settings: declared once as a model, read from text, and described for people."""

from collections.abc import Iterator, Mapping
from functools import cache
from types import NoneType
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

import pydantic

from policies.core.plugin.setting_types import Spelling
from policies.core.text import advice, quoted

# The value that unsets a setting.
KEEP = "keep"
BOOLEANS = ("true", "false")


class Settings(pydantic.BaseModel):
    """Base of a policy's settings. The field `cpu_min` is the label `<policy>.cpu-min`.

    A trailing underscore is dropped, so `raise_` can stand for a Python keyword.
    """

    model_config = pydantic.ConfigDict(
        alias_generator=lambda name: name.rstrip("_").replace("_", "-"),
        extra="forbid",
        frozen=True,
        validate_default=True,
    )


def setting(default: str | None, description: str) -> Any:
    """Declare a setting. The default is spelt as in a label; None leaves it unset."""
    return pydantic.Field(default=default, description=description)


class SettingInfo(NamedTuple):
    key: str
    values: str
    default: str | None
    description: str
    # The only values allowed, if they can be listed.
    words: tuple[str, ...]
    can_be_unset: bool


class SettingError(ValueError):
    def __init__(self, key: str, cause: str) -> None:
        super().__init__(cause)
        self.key = key


@cache
def describe_settings(model: type[Settings]) -> Mapping[str, SettingInfo]:
    described = {}
    for name, field in model.model_fields.items():
        parts = [*field.metadata, *_parts(field.annotation)]
        spelling = next((part for part in parts if isinstance(part, Spelling)), None)
        words = () if spelling else _words(parts)
        key = field.alias or name
        described[key] = SettingInfo(
            key=key,
            values=spelling.description if spelling else ", ".join(words) or _plain(parts),
            default=None if field.default is None else spelt(field.default),
            description=field.description or "",
            words=words,
            can_be_unset=NoneType in parts,
        )
    return described


def spelt(value: object) -> str:
    """A YAML or Python scalar as it would stand in a label."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _parts(annotation: object) -> Iterator[object]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def _words(parts: list[object]) -> tuple[str, ...]:
    if bool in parts:
        return BOOLEANS
    literals = (part for part in parts if get_origin(part) is Literal)
    return tuple(word for part in literals for word in get_args(part) if isinstance(word, str))


def _plain(parts: list[object]) -> str:
    return "a number" if int in parts or float in parts else "text"


def read_word(key: str, text: str, words: tuple[str, ...]) -> str:
    for word in words:
        if word.lower() == text.lower():
            return word
    raise SettingError(key, f"{quoted(text)} is not valid; {advice(text, words)}")


S = TypeVar("S", bound=Settings)


def read_settings(model: type[S], texts: Mapping[str, str]) -> S:
    """Validate label-style values, whose keys are known to belong to the model."""
    values: dict[str, str | None] = {}
    for key, text in texts.items():
        info = describe_settings(model)[key]
        if text.lower() != KEEP:
            values[key] = read_word(key, text, info.words) if info.words else text
        elif info.can_be_unset:
            values[key] = None
        elif "false" in info.words:
            values[key] = "false"
    try:
        return model.model_validate(values)
    except pydantic.ValidationError as invalid:
        error = invalid.errors()[0]
        key = str(error["loc"][0]) if error["loc"] else next(iter(texts), "")
        raise SettingError(key, error["msg"].removeprefix("Value error, ")) from None
