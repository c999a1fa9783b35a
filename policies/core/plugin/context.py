"""What a policy is told beside the pod."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import TypeVar

from policies.core.apiserver.resizing import resize_obstacle
from policies.core.apiserver.surroundings import Surroundings
from policies.core.model.autoscalers import Autoscaler
from policies.core.model.lookups import Key, Lookups
from policies.core.model.pod import Container, Json, Pod
from policies.core.systems.system import Division
from policies.core.systems.tekton import task_run_key

T = TypeVar("T")
NodeQuestion = Callable[[Pod], int | None]


@dataclass
class Inquiries:
    """The engine's side of a context: where answers come from, and what was asked."""

    lookups: Lookups
    # By container, why it is exempt.
    skip_reasons: Mapping[str, str] = field(default_factory=dict)
    # The result of an earlier pass, if that result fits other nodes than policies were told of.
    as_scheduled: Pod | None = None
    autoscalers: Callable[[], Sequence[Autoscaler]] = tuple
    _node_answers: list[tuple[NodeQuestion, int | None]] = field(default_factory=list)

    def ask_nodes(self, question: NodeQuestion, pod: Pod) -> int | None:
        answer = question(self.as_scheduled or pod)
        self._node_answers.append((question, answer))
        return answer

    def misjudged_nodes(self, sized: Pod) -> bool:
        """Whether a later policy, such as a fold, has changed the answer to a question on nodes."""
        return any(ask(sized) not in (answer, None) for ask, answer in self._node_answers)


@dataclass(frozen=True)
class Context:
    """What a policy may want to know beside the pod."""

    # The pod before any policy ran.
    written: Pod
    surroundings: Surroundings
    # The names of containers that are exempt. Changes to them are withheld.
    skipped: frozenset[str] = frozenset()
    # Whether the guard will withhold a change that parts a request from its limit.
    stays_guaranteed: bool = False
    # By resource, the requests that Tekton has divided.
    divisions: Mapping[str, Division] = field(default_factory=dict)
    # What this policy asked to have remembered in an earlier call for the same pod.
    remembered: Mapping[str, str] = field(default_factory=dict)
    # Whether the pod has started already, and is to be resized in place.
    is_running: bool = False
    _inquiries: Inquiries = field(default_factory=lambda: Inquiries(Lookups("", {})))

    def why_skipped(self, container: Container) -> str | None:
        """The reason to give for leaving an exempt container alone, or None for any other."""
        return self._inquiries.skip_reasons.get(container.name)

    def look_up(self, key: Key[T]) -> T | None:
        """Data from the pod's namespace, or None if it is not to be had. Do not change it."""
        return self._inquiries.lookups.get(key)

    def autoscalers(self) -> Sequence[Autoscaler]:
        """Those that scale by the pod's requests. There are none with `keep-autoscaled=false`."""
        return [each for each in self._inquiries.autoscalers() if each.is_known and each.targets]

    def task_run(self) -> Json | None:
        """The TaskRun that owns the pod, or None if it cannot be read. Costs an API call."""
        key = task_run_key(self.written)
        return deepcopy(self.look_up(key)) if key else None

    def resize_obstacle(self, pod: Pod) -> tuple[str, bool] | None:
        """Why the running pod could not be resized back to these sizes, and whether to warn."""
        return resize_obstacle(pod, self.surroundings)

    def smallest_node_cpu(self, pod: Pod) -> int | None:
        """Allocatable CPU of the smallest node that the pod can land on once it is sized."""
        return self._inquiries.ask_nodes(self.surroundings.nodes.smallest_cpu, pod)

    def largest_node_cpu(self, pod: Pod) -> int | None:
        """Allocatable CPU of the largest node that the pod can land on once it is sized."""
        return self._inquiries.ask_nodes(self.surroundings.nodes.largest_cpu, pod)
