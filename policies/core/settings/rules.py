"""Rules from the config file: settings for some of a namespace's pods or containers."""

import fnmatch
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)
from typing_extensions import TypedDict

from policies.core.model.selectors import Selector, is_label_value, read_selector
from policies.core.plugin.policy_settings import BOOLEANS, SettingError
from policies.core.settings.group_by import GroupBy
from policies.core.settings.profiles import PROFILE_KEYS, Profile
from policies.core.settings.registry import Registry
from policies.core.settings.sections import (
    ByName,
    Section,
    Text,
    Texts,
    one_word_of,
    read_list,
    read_mapping,
    read_scalar,
)
from policies.core.text import quoted

_OWNER = re.compile(r"[A-Za-z0-9*?]+(/.+)?")


def _label_key(value: object) -> str:
    if not value:
        raise ValueError("a requirement needs the key of a label")
    return read_scalar(value)


class _Requirement(Section):
    key: Annotated[str, BeforeValidator(_label_key)] = Field(default="", validate_default=True)
    operator: Annotated[str, one_word_of("In", "NotIn", "Exists", "DoesNotExist")] = Field(
        default="", validate_default=True
    )
    values: Texts = Field(default=[])

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.values) != self.operator.endswith("In"):
            needed = "none" if self.values else "some"
            raise SettingError("values", f"{self.operator} takes {needed}")
        return self


class _SelectorSection(Section):
    match_labels: ByName[Text] = Field(default={})
    match_expressions: Annotated[
        tuple[_Requirement, ...], BeforeValidator(lambda v: read_list(v, "a list of requirements"))
    ] = ()


def _selector(value: object) -> Selector:
    if value is None:
        raise ValueError("it is empty; give it matchLabels or matchExpressions")
    return read_selector(_SelectorSection.model_validate(value).model_dump(by_alias=True))


def _check_globs(globs: list[str]) -> list[str]:
    if not globs or not all(globs):
        raise ValueError("it is empty or has an empty entry, which matches nothing")
    for glob in globs:
        if re.search(r"[,\s]", glob):
            raise ValueError(
                f"no name has a comma or a space, as {quoted(glob)} does; write a list: [a, b]"
            )
    return globs


def _check_owners(globs: list[str]) -> list[str]:
    for glob in globs:
        if not _OWNER.fullmatch(glob):
            raise ValueError(f"{quoted(glob)} is not like StatefulSet or StatefulSet/db-*")
    return globs


_Globs = Annotated[Texts, AfterValidator(_check_globs)]


class Match(TypedDict, total=False):
    """A key that it does not have matches everything."""

    namespaces: _Globs
    owners: Annotated[_Globs, AfterValidator(_check_owners)]
    resources: _Globs
    containers: _Globs
    images: _Globs
    namespaceSelector: Annotated[Selector, PlainValidator(_selector)]
    podSelector: Annotated[Selector, PlainValidator(_selector)]


class Rule(Section):
    name: Annotated[Text, BeforeValidator(lambda name: "" if name is None else name)] = ""
    match: Match = Field(default=Match())
    settings: Profile = Field(default={}, alias="set")
    # False takes back an earlier rule's skip, and None has no say.
    skip: Annotated[bool | None, one_word_of(*BOOLEANS)] = None
    group_by: Annotated[GroupBy | None, BeforeValidator(read_mapping)] = None

    # Rules are keys of caches on the path of every pod.
    __hash__, __eq__ = object.__hash__, object.__eq__

    @cached_property
    def patterns(self) -> Mapping[str, re.Pattern[str]]:
        """By key of `match`, the entries of a list as one pattern."""
        return {k: _pattern(k, each) for k, each in self.match.items() if isinstance(each, list)}

    @cached_property
    def selectors(self) -> Mapping[str, Selector]:
        return {key: each for key, each in self.match.items() if isinstance(each, Selector)}

    @property
    def is_for_containers(self) -> bool:
        return "containers" in self.match or "images" in self.match

    @field_validator("match", mode="wrap")
    @classmethod
    def _in_written_order(cls, value: object, validate: Callable[[object], Any]) -> object:
        # A `match:` whose keys have lost their indentation must not quietly match every pod.
        if value is None:
            raise ValueError("it is empty; write `match: {}` to match every pod")
        written = read_mapping(value, Match.__annotations__)
        return written | validate(written)

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo[Registry]) -> Self:
        if not is_label_value(self.name):
            cause = "a rule needs a name of up to 63 letters, digits, dashes, dots and underscores"
            raise SettingError("name", cause)
        if self.skip is None and not self.settings and not self.group_by:
            raise ValueError("it does nothing; give it `set`, `groupBy` or `skip: true`")
        if self.group_by and self.is_for_containers:
            cause = "this concerns the whole pod, so a rule for containers or images cannot have it"
            raise SettingError("groupBy", cause)
        if self.skip and self.settings:
            raise SettingError("set", "a rule that skips cannot set anything")
        for key in sorted(self.settings) if self.is_for_containers else ():
            name, _, setting = key.partition(".")
            policy = info.context.policies.get(name)
            cause = "this concerns the whole pod, so a rule for containers or images cannot set it"
            if name in PROFILE_KEYS or (policy and policy.whole_pod):
                raise SettingError(f"set.{name}", cause)
            if policy and setting in policy.whole_pod_settings:
                raise SettingError(f"set.{key}", cause)
        return self


def _pattern(key: str, globs: list[str]) -> re.Pattern[str]:
    if key == "owners":
        # People write kinds in any case, as they do for kubectl.
        parts = (glob.partition("/") for glob in globs)
        globs = [f"{kind.lower()}/{name or '*'}" for kind, _, name in parts]
    return re.compile("|".join(map(fnmatch.translate, globs)))
