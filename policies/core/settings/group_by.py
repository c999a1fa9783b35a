"""A rule's `groupBy`: the labels and annotations that tell one job's pods from another's."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from policies.core.model.pod import Pod
from policies.core.settings.sections import Section, Texts
from policies.core.text import quoted

_KEY = re.compile(r"(?:[-.A-Za-z0-9]+/)?[A-Za-z0-9](?:[-._A-Za-z0-9]{0,61}[A-Za-z0-9])?")


def _check_keys(keys: list[str]) -> list[str]:
    for key in keys:
        if not _KEY.fullmatch(key):
            raise ValueError(f"{quoted(key)} is not a key; write a list: [job, example.com/step]")
    # So that listing them in another order does not rename the workloads.
    return sorted(set(keys))


_Keys = Annotated[Texts, AfterValidator(_check_keys)]


class GroupBy(Section):
    labels: _Keys = Field(default=[])
    annotations: _Keys = Field(default=[])

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.labels and not self.annotations:
            raise ValueError("it is empty; give it `labels` or `annotations`")
        return self

    def values_of(self, pod: Pod) -> str | None:
        """Joined by slashes. None if the pod lacks one, as its job is then unknown."""
        values = [pod.labels.get(key, "") for key in self.labels]
        values += [pod.annotations.get(key, "") for key in self.annotations]
        escaped = (each.replace("%", "%25").replace("/", "%2F") for each in values)
        return "/".join(escaped) if all(values) else None
