"""Reading `-n`, `--since`, `--by` and `--price`. Each reader raises ValueError with the cause."""

import re
from typing import Literal, NamedTuple

from policies.core.model.capacity import Capacity
from policies.core.model.times import DAY, read_duration
from policies.core.text import advice, quoted

# A year's hours over twelve, as the clouds bill them.
HOURS_A_MONTH = 730
_LONGEST_DAYS = 3650
_LABEL_KEY = re.compile(r"(?:[-.a-z0-9]{1,253}/)?[A-Za-z0-9][-.\w]{0,62}", re.ASCII)
_NAMESPACE = re.compile(r"[-a-z0-9]{0,63}")
_CURRENCY = re.compile("[A-Z]{3}")
_PRICE = re.compile(r"(?:[0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)(?:e-[0-9]{1,2})?")


class Grouping(NamedTuple):
    by: Literal["namespace", "workload", "label"]
    label: str = ""

    def __str__(self) -> str:
        return f"label:{self.label}" if self.label else self.by


class Prices(NamedTuple):
    """Per core-hour and per GiB-hour."""

    cpu: float = 0.0
    memory: float = 0.0
    currency: str = ""

    def a_month(self, amount: Capacity) -> float:
        return (amount.cores * self.cpu + amount.gib * self.memory) * HOURS_A_MONTH

    def spelt(self, figure: str) -> str:
        return f"{figure} {self.currency}".rstrip()

    def warnings(self) -> list[str]:
        free = (name for name, price in (("cpu", self.cpu), ("memory", self.memory)) if not price)
        return [f"{name} has no price, so it counts as free" for name in free]


def read_namespace(text: str) -> str:
    if not _NAMESPACE.fullmatch(text):
        hint = "; give each namespace its own -n" if "," in text else ""
        raise ValueError(f"{quoted(text)} is not a namespace's name, such as team-a{hint}")
    return text


def read_since(text: str) -> int:
    """Seconds."""
    seconds = read_duration(text, "30d, 12h or 90m")
    if "M" in text:
        raise ValueError(f"the M in {quoted(text)} may mean months or minutes; write 30d or 30m")
    if not 1 <= seconds <= _LONGEST_DAYS * DAY:
        raise ValueError(f"{quoted(text)} is not between 1s and {_LONGEST_DAYS}d")
    return round(seconds)


def read_grouping(text: str) -> Grouping:
    word, colon, key = (part.strip() for part in text.partition(":"))
    match word.lower(), colon:
        case "namespace", "":
            return Grouping("namespace")
        case "workload", "":
            return Grouping("workload")
        case "label", _ if _LABEL_KEY.fullmatch(key):
            return Grouping("label", key)
        case "label", _:
            raise ValueError(f"{quoted(key)} is not a label's key; write it as in label:team")
    choices = ("namespace", "workload", "label:KEY")
    raise ValueError(f"cannot group by {quoted(text)}; {advice(text, choices)}")


def read_prices(text: str) -> Prices:
    if re.search("[0-9],[0-9]", text):
        raise ValueError(f"{quoted(text)} has a decimal comma; write a point, as in cpu=0.03")
    given: dict[str, str] = {}
    for entry in text.strip(", ").split(","):
        key, equals, value = (part.strip() for part in entry.lower().partition("="))
        if not equals:
            raise ValueError(f"{quoted(entry)} is not RESOURCE=PRICE, as in cpu=0.03,memory=0.004")
        if key not in Prices._fields:
            raise ValueError(f"{quoted(key)} has no price; {advice(key, Prices._fields)}")
        if key in given:
            raise ValueError(f"{key} is given twice")
        given[key] = value
    currency = given.pop("currency", "").upper()
    if currency and not _CURRENCY.fullmatch(currency):
        raise ValueError(f"{quoted(currency)} is not a currency's code, such as USD or EUR")
    if wrong := [price for price in given.values() if not _PRICE.fullmatch(price)]:
        raise ValueError(f"{quoted(wrong[0])} is not a price; give a plain number, such as 0.03")
    return Prices(float(given.get("cpu", 0)), float(given.get("memory", 0)), currency)
