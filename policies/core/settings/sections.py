"""What the parts of the config file share: how YAML's values are read, and misspelt keys."""

from collections.abc import Collection
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

from policies.core.plugin.policy_settings import SettingError, read_word, spelt
from policies.core.text import advice


def read_mapping(value: object, known: Collection[str] = ()) -> dict[str, Any]:
    """A key with nothing under it counts as an empty mapping."""
    if value is not None and not isinstance(value, dict):
        raise ValueError("expected a mapping")
    mapping = {spelt(key): item for key, item in (value or {}).items()}
    for key in mapping:
        if known and key not in known:
            raise SettingError(key, f"unknown key; {advice(key, known)}")
    return mapping


def read_list(value: object, expected: str = "a list") -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise ValueError(f"expected {expected}")
    return value or []


def read_scalar(value: object, key: str = "") -> str:
    if not isinstance(value, str | int | float):
        raise SettingError(key, "expected a single value, such as 4 or 250m; keep unsets one")
    return spelt(value).strip()


def one_word_of(*words: str) -> BeforeValidator:
    return BeforeValidator(lambda v: read_word("", "" if v is None else read_scalar(v), words))


T = TypeVar("T")
ByName = Annotated[dict[str, T], BeforeValidator(read_mapping)]
Text = Annotated[str, BeforeValidator(read_scalar)]
# A single value counts as a list of one.
Texts = Annotated[
    list[Text], BeforeValidator(lambda each: [each] if isinstance(each, str) else read_list(each))
]


class Section(BaseModel):
    """The field `default_mode` is the key `defaultMode`. Validators get the registry as context.

    A validator raises ValueError, or SettingError to blame a key below its own.
    """

    model_config = ConfigDict(alias_generator=to_camel, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, value: object) -> dict[str, Any]:
        return read_mapping(value, [str(field.alias) for field in cls.model_fields.values()])
