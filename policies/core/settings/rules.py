"""Rules from the config file: settings for some of a namespace's pods or containers."""

import fnmatch
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from policies.core.model.pod import Json
from policies.core.model.selectors import Selector
from policies.core.plugin.policy_settings import SettingError, read_word
from policies.core.settings.profiles import (
    LABEL_VALUE,
    PROFILE_KEYS,
    ConfigError,
    Profile,
    check_keys,
    read_mapping,
    read_profile,
    read_scalar,
)
from policies.core.settings.registry import Registry
from policies.core.text import quoted

MAX_RULES = 1000

_RULE_KEYS = ("name", "match", "set", "skip")
_GLOB_KEYS = ("namespaces", "owners", "resources", "containers", "images")
_SELECTOR_KEYS = ("namespaceSelector", "podSelector")
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_OWNER = re.compile(r"[A-Za-z0-9*?]+(/.+)?")


@dataclass(frozen=True, eq=False)
class Rule:
    """A rule that has been validated. A `match` key that it does not have matches everything."""

    name: str
    # The rule's `match` as it was written, to show to people.
    match: Json
    # By key of `match`, the entries of a list as one pattern, and a selector's requirements.
    patterns: Mapping[str, re.Pattern[str]]
    selectors: Mapping[str, Selector]
    settings: Profile = field(default_factory=dict)
    # False takes back an earlier rule's skip, and None has no say.
    skip: bool | None = None

    @property
    def is_for_containers(self) -> bool:
        return "containers" in self.patterns or "images" in self.patterns


def read_rules(document: object, registry: Registry) -> tuple[Rule, ...]:
    """Raises a ConfigError that names the rule and the key."""
    entries = _list(document, "rules", "a list of rules, each starting with `- name:`")
    if len(entries) > MAX_RULES:
        raise ConfigError("rules", f"there are more than {MAX_RULES}")
    rules: dict[str, Rule] = {}
    for index, entry in enumerate(entries):
        rule = _rule(read_mapping(entry, f"rules[{index}]"), index, registry)
        if rules.setdefault(rule.name, rule) is not rule:
            raise ConfigError(f"rules.{rule.name}", "another rule has this name")
    return tuple(rules.values())


def _rule(body: Mapping[str, Any], index: int, registry: Registry) -> Rule:
    name = "" if body.get("name") is None else read_scalar(body["name"], f"rules[{index}].name")
    path = f"rules.{name}" if LABEL_VALUE.fullmatch(name) else f"rules[{index}]"
    check_keys(body, _RULE_KEYS, path)
    if not LABEL_VALUE.fullmatch(name):
        cause = "a rule needs a name of up to 63 letters, digits, dashes, dots and underscores"
        raise ConfigError(f"{path}.name", cause)
    # A `match:` whose keys have lost their indentation must not quietly match every pod.
    if "match" in body and body["match"] is None:
        raise ConfigError(f"{path}.match", "it is empty; write `match: {}` to match every pod")
    match = read_mapping(body.get("match"), f"{path}.match")
    check_keys(match, _GLOB_KEYS + _SELECTOR_KEYS, f"{path}.match")
    rule = Rule(
        name,
        match,
        {k: _pattern(k, match[k], f"{path}.match.{k}") for k in _GLOB_KEYS if k in match},
        {
            k: Selector((*_selector(match[k], f"{path}.match.{k}"),))
            for k in _SELECTOR_KEYS
            if k in match
        },
        read_profile(read_mapping(body.get("set"), f"{path}.set"), f"{path}.set", registry),
        _word(body["skip"], ("true", "false"), f"{path}.skip") == "true"
        if "skip" in body
        else None,
    )
    _check_effect(rule, path, registry)
    return rule


def _check_effect(rule: Rule, path: str, registry: Registry) -> None:
    if rule.skip is None and not rule.settings:
        raise ConfigError(path, "it does nothing; give it `set` or `skip: true`")
    if rule.skip and rule.settings:
        raise ConfigError(f"{path}.set", "a rule that skips cannot set anything")
    for key in sorted(rule.settings) if rule.is_for_containers else ():
        name, _, setting = key.partition(".")
        policy = registry.policies.get(name)
        cause = "this concerns the whole pod, so a rule for containers or images cannot set it"
        if name in PROFILE_KEYS or (policy and policy.whole_pod):
            raise ConfigError(f"{path}.set.{name}", cause)
        if policy and setting in policy.whole_pod_settings:
            raise ConfigError(f"{path}.set.{key}", cause)


def _pattern(key: str, value: object, path: str) -> re.Pattern[str]:
    globs = _texts(value, path)
    if not globs or not all(globs):
        raise ConfigError(path, "it is empty or has an empty entry, which matches nothing")
    for glob in globs:
        if re.search(r"[,\s]", glob):
            cause = f"no name has a comma or a space, as {quoted(glob)} does; write a list: [a, b]"
            raise ConfigError(path, cause)
    if key == "owners":
        globs = [_owner_glob(glob, path) for glob in globs]
    return re.compile("|".join(map(fnmatch.translate, globs)))


def _owner_glob(text: str, path: str) -> str:
    """In the form of `kind/name`. People write kinds in any case, as they do for kubectl."""
    if not _OWNER.fullmatch(text):
        raise ConfigError(path, f"{quoted(text)} is not like StatefulSet or StatefulSet/db-*")
    kind, _, name = text.partition("/")
    return f"{kind.lower()}/{name or '*'}"


def _selector(value: object, path: str) -> Iterator[Json]:
    if value is None:
        raise ConfigError(path, "it is empty; give it matchLabels or matchExpressions")
    selector = read_mapping(value, path)
    check_keys(selector, ("matchLabels", "matchExpressions"), path)
    for key, text in read_mapping(selector.get("matchLabels"), f"{path}.matchLabels").items():
        values = [read_scalar(text, f"{path}.matchLabels.{key}")]
        yield {"key": key, "operator": "In", "values": values}
    path += ".matchExpressions"
    for entry in _list(selector.get("matchExpressions"), path, "a list of requirements"):
        requirement = read_mapping(entry, path)
        check_keys(requirement, ("key", "operator", "values"), path)
        operator = _word(requirement.get("operator") or "", _OPERATORS, f"{path}.operator")
        values = _texts(requirement.get("values"), f"{path}.values")
        if bool(values) != operator.endswith("In"):
            raise ConfigError(f"{path}.values", f"{operator} takes {'none' if values else 'some'}")
        if not requirement.get("key"):
            raise ConfigError(f"{path}.key", "a requirement needs the key of a label")
        key = read_scalar(requirement["key"], f"{path}.key")
        yield {"key": key, "operator": operator, "values": values}


def _list(value: object, path: str, expected: str) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise ConfigError(path, f"expected {expected}")
    return value or []


def _texts(value: object, path: str) -> list[str]:
    """A single value counts as a list of one."""
    entries = [value] if isinstance(value, str) else _list(value, path, "a list")
    return [read_scalar(entry, path) for entry in entries]


def _word(value: object, words: tuple[str, ...], path: str) -> str:
    try:
        return read_word(path, read_scalar(value, path), words)
    except SettingError as error:
        raise ConfigError(path, str(error)) from None
