"""Label selectors, and their requirements, which node affinity and quota scopes use too."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from policies.core.model.pod import Json
from policies.core.text import quoted

_NAME = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?P<key>(?:[a-z0-9][-a-z0-9.]{{0,252}}/)?{_NAME})"
_VALUE = rf"(?P<values>(?:{_NAME})?)"
_VALUES = rf"\( ?(?P<values>{_NAME}(?: ?, ?{_NAME})*) ?\)"
_FORMS = (
    (_KEY, "Exists"),
    (rf"! ?{_KEY}", "DoesNotExist"),
    (rf"{_KEY} ?==? ?{_VALUE}", "In"),
    (rf"{_KEY} ?!= ?{_VALUE}", "NotIn"),
    (rf"{_KEY} in ?{_VALUES}", "In"),
    (rf"{_KEY} notin ?{_VALUES}", "NotIn"),
    (rf"{_KEY} ?> ?(?P<values>[0-9]{{1,18}})", "Gt"),
    (rf"{_KEY} ?< ?(?P<values>[0-9]{{1,18}})", "Lt"),
)
_SIGNS = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]*\))")


class Selector(NamedTuple):
    """With no requirements it matches everything."""

    requirements: tuple[Json, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(satisfies(labels.get(each["key"]), each) for each in self.requirements)

    def __str__(self) -> str:
        """As for `kubectl -l`."""
        return ",".join(map(_spelt, self.requirements))


def is_label_value(text: str) -> bool:
    return re.fullmatch(_NAME, text, re.ASCII) is not None


def read_selector(manifest: Json | None) -> Selector:
    """From `matchLabels` and `matchExpressions`."""
    manifest = manifest or {}
    labels = manifest.get("matchLabels") or {}
    equal = ({"key": key, "operator": "In", "values": [value]} for key, value in labels.items())
    return Selector((*equal, *(manifest.get("matchExpressions") or ())))


def parse_selector(text: str) -> Selector:
    """From the text of `kubectl -l`. Raises ValueError."""
    text = " ".join(text.split())
    terms = _COMMA_OUTSIDE_BRACKETS.split(text) if text else ()
    return Selector(tuple(_requirement(term.strip()) for term in terms))


def satisfies(value: str | None, requirement: Json) -> bool:
    """Whether a label's value (None if it is absent) meets an operator and its values."""
    values = requirement.get("values") or []
    match requirement.get("operator"):
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt" as operator:
            try:
                difference = int(value or "") - int(values[0])
            except (ValueError, IndexError):
                return False
            return difference > 0 if operator == "Gt" else difference < 0
    return False


def _requirement(term: str) -> Json:
    for form, operator in _FORMS:
        if match := re.fullmatch(form, term, re.ASCII):
            values = match.groupdict().get("values", "").replace(" ", "").split(",")
            return {"key": match["key"], "operator": operator, "values": values}
    raise ValueError(f"{quoted(term)} is not a label selector, such as pool=batch or '!gpu'")


def _spelt(requirement: Json) -> str:
    key, operator = requirement["key"], requirement["operator"]
    match requirement.get("values"):
        case [value] if operator in _SIGNS:
            return f"{key}{_SIGNS[operator]}{value}"
        case values if operator in _SIGNS:
            return f"{key} {operator.lower()} ({','.join(values or ())})"
    return str(key) if operator == "Exists" else f"!{key}"
