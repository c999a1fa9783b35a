"""What a policy is, and what it is given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

from policies.core.plan import Plan
from policies.core.pod import Json, Pod
from policies.core.schema import Settings
from policies.core.surroundings import Surroundings


@dataclass
class Context:
    """What a policy may want to know beside the pod."""

    # The pod before any policy ran.
    written: Pod
    surroundings: Surroundings
    # Containers that `podfit.io/skip-containers` exempts. Changes to them are withheld.
    skipped: frozenset[str] = frozenset()
    # Whether the guard will withhold a change that parts a request from its limit.
    stays_guaranteed: bool = False
    asked_for_task_run: bool = False

    def task_run(self) -> Json | None:
        """The TaskRun that owns the pod, or None if it cannot be read. Costs an API call."""
        self.asked_for_task_run = True
        return self.surroundings.task_run


class Policy(ABC):
    """Proposes sizes for a pod. The engine applies what the namespace allows, and records it.

    The docstring is the policy's manual: a summary line, then Markdown.
    """

    # Its label is `podfit.io/<name>`.
    name: ClassVar[str]
    # Policies run from the lowest order to the highest.
    order: ClassVar[int]
    on_by_default: ClassVar[bool] = False
    # Pod annotations under `podfit.io/` that it reads, so that misspelt ones can be told apart.
    annotations: ClassVar[tuple[str, ...]] = ()
    # `protect` keeps a Guaranteed pod Guaranteed, `preserve` keeps any class, `demote` neither.
    qos: ClassVar[Literal["protect", "preserve", "demote"]] = "protect"
    # Whether a proposal that does not fit as a whole is withheld as a whole, and never clamped.
    all_or_nothing: ClassVar[bool] = False
    # A label under `podfit.io/` that is set to "true" on the pods that it has changed.
    marker: ClassVar[str | None] = None

    # Annotate this with your own model to declare settings.
    settings: Settings

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def propose(self, pod: Pod, context: Context, plan: Plan) -> None:
        """Write into `plan`. `pod` holds the changes of the policies that ran before."""
