"""What a policy is, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from policies.core.plan import Plan
from policies.core.pod import Json, Pod
from policies.core.schema import Settings
from policies.core.surroundings import Surroundings

# The reason given for leaving one of `Context.skipped` alone.
SKIP_REASON = "podfit.io/skip-containers names the container"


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
    # What an earlier pass made of the pod, if later policies changed which nodes can hold it.
    as_scheduled: Pod | None = None
    asked_for_task_run: bool = False
    _node_answers: list[tuple[Callable[[Pod], int | None], int | None]] = field(
        default_factory=list
    )

    def task_run(self) -> Json | None:
        """The TaskRun that owns the pod, or None if it cannot be read. Costs an API call."""
        self.asked_for_task_run = True
        return deepcopy(self.surroundings.task_run)

    def smallest_node_cpu(self, pod: Pod) -> int | None:
        """Allocatable CPU of the smallest node that the pod can land on once it is sized."""
        return self._ask(self.surroundings.nodes.smallest_cpu, pod)

    def largest_node_cpu(self, pod: Pod) -> int | None:
        """Allocatable CPU of the largest node that the pod can land on once it is sized."""
        return self._ask(self.surroundings.nodes.largest_cpu, pod)

    def misjudged_nodes(self, sized: Pod) -> bool:
        """Whether a policy was told of other nodes than the sized pod fits, as before a fold."""
        return any(ask(sized) not in (answer, None) for ask, answer in self._node_answers)

    def _ask(self, ask: Callable[[Pod], int | None], pod: Pod) -> int | None:
        answer = ask(self.as_scheduled or pod)
        self._node_answers.append((ask, answer))
        return answer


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
