"""What podfit needs to know of a program that makes pods."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar, NamedTuple

from policies.core.apiserver.surroundings import Surroundings
from policies.core.model.lookups import Lookups
from policies.core.model.pod import Container, Pod
from policies.core.model.workload import Workload, controller_of

# What generated names and template hashes are made of.
RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
# A template's hash is a number, each digit of which is spelt as one of these. That keeps the pods
# of a Deployment apart from those of a CronJob of the same name, which hold the minute since 1970.
_HASH = "[4-9bcdf]"
# The API server cuts a `generateName` to this length, before it adds five characters.
_LONGEST_PREFIX = 58
# `generateName` ends a name with five of those, and a CronWorkflow with the Unix time.
_RUN_SUFFIX = re.compile(rf"(?:-?{RANDOM}{{5}}|-[0-9]{{10}})$")
# Only the pod's owner knows whether its name was generated. These are far likelier to have been
# typed, as in `db-https`, and chance puts one in about 1 of 450 generated names.
_ABBREVIATION = re.compile(
    "http|html|smtp|snmp|dhcp|grpc|mqtt|mgmt|btrfs|sql|ftp|ssh|ssl|tls|dns|nfs|xml|csv|pdf|bkp"
    "|k8s|gcp|gcs"
)
# In `System.controllers`, stands for a pod that has none.
NO_CONTROLLER = ""


class StepsError(ValueError):
    """A pod says that it has steps, but not usably. The message never quotes its env."""


class Steps(NamedTuple):
    """Containers that start together, and then wait for their turn."""

    containers: Sequence[Container] = ()
    # For each step, a bit mask of those that end before it starts. None if they form one line.
    earlier: Sequence[int] | None = None
    # Whether they are known only from the pod's annotation, so that no system keeps their order.
    are_named: bool = False

    def before(self, index: int) -> list[Container]:
        """The steps that this one waits for."""
        mask = (1 << index) - 1 if self.earlier is None else self.earlier[index]
        return [step for bit, step in enumerate(self.containers) if mask >> bit & 1]


class StepReport(NamedTuple):
    """What a step that has ended says of itself."""

    started_at: float | None = None
    skipped: bool = False
    # Whether its work failed, although the container exited with 0.
    failed: bool = False


class Division(NamedTuple):
    """A request that the system has divided over a pod's steps."""

    # By name, what each step with a request may use while it is its turn.
    needs: Mapping[str, int]
    why: str
    # False if the whole request could not be read, and a division is assumed to be safe.
    is_certain: bool = True


class System(ABC):
    """A module in this package subclasses this, and is found by being there."""

    # The first system that knows a pod is its system.
    order: ClassVar[int] = 50
    # The kinds that directly manage its pods, so that it takes no others for their labels.
    # None for any kind.
    controllers: ClassVar[Collection[str] | None] = None
    # Whether a rule's `owners` knows its pods by their Kubernetes owner too, such as `Pod`.
    goes_by_owner_too: ClassVar[bool] = True

    @abstractmethod
    def workload(self, pod: Pod) -> Workload | None:
        """The same for every run of one job. None for a pod of another system."""

    def variant(self, pod: Pod) -> Sequence[str]:
        """What tells apart different jobs under that name. Empty entries are left out."""
        return ()

    def past_pods(self, workload: Workload) -> str | None:
        """A regular expression for the names of its pods, by which Prometheus finds gone ones."""
        return None

    def steps(self, pod: Pod) -> Sequence[Container]:
        """The containers that run one after another."""
        return ()

    def graph(self, pod: Pod) -> Steps:
        """Steps of which some may run side by side. Raises StepsError."""
        return Steps()

    def step_report(self, termination_message: str) -> StepReport:
        return StepReport()

    def divisions(self, pod: Pod, around: Surroundings, lookups: Lookups) -> dict[str, Division]:
        """By resource, the requests that the steps share."""
        return {}

    def ends_by_deletion(self, pod: Pod) -> bool:
        """Whether the pod is deleted when its work is done, and not only to cancel that."""
        return controller_of(pod) is None


def without_run_suffix(name: str) -> str:
    return _RUN_SUFFIX.sub("", name) or name


def typed_suffix(name: str) -> str:
    """What `without_run_suffix` takes off this name, if that looks chosen by a person."""
    suffix = name.removeprefix(without_run_suffix(name)).lstrip("-")
    return suffix if _ABBREVIATION.search(suffix) else ""


def literal(name: str) -> str:
    """A regular expression for exactly this name, in Python and in Prometheus.

    A character that no pod's name can hold matches nothing there, so it is left out of the query.
    """
    return re.sub(r"[^-.a-z0-9]", "_", name).replace(".", r"\.")


def generated_names(prefix: str) -> str:
    """A regular expression for the names that this `generateName` gives."""
    return f"{literal(prefix[:_LONGEST_PREFIX])}{RANDOM}{{5}}"


def replica_names(deployment: str) -> str:
    """A regular expression for the names of a Deployment's pods, whatever their template."""
    if (room := _LONGEST_PREFIX - len(deployment) - 1) <= 0:
        return generated_names(f"{deployment}-")
    hashes = [f"{_HASH}{{6,{min(room - 1, 10)}}}-"] if room > 6 else []
    hashes += [f"{_HASH}{{{room}}}"] if room <= 10 else []
    return f"{literal(deployment)}-(?:{'|'.join(hashes)}){RANDOM}{{5}}"
