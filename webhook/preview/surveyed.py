"""What a survey says of one pod."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from policies.core.apiserver.surroundings import Surroundings
from policies.core.engine.review import Outcome
from policies.core.model.autoscalers import Autoscaler
from policies.core.model.pod import Pod
from policies.core.model.quantity import CPU, MEMORY
from policies.core.model.resources import Field
from policies.core.model.workload import Workload
from policies.core.record.annotation import Record
from policies.core.settings.selection import Mode
from policies.core.stored.pod import StoredPod
from policies.right_size.estimator import Need
from policies.right_size.learned import Learned
from policies.right_size.series import Subject
from webhook.accounting.arguments import Grouping
from webhook.accounting.report import Group, group_of
from webhook.preview.histories import need_of, used_of
from webhook.preview.tally import Tally


class NamespaceState(NamedTuple):
    """A namespace as it is today, whatever is being tried."""

    name: str
    # `excluded` if the webhook's selector leaves it out, `unknown` if its labels may not be read.
    mode: Mode | Literal["excluded", "unknown"]
    enforce_percent: float = 100


class Request(NamedTuple):
    """One container's request for CPU or memory. Amounts are None where there is no request."""

    subject: Subject
    written: int | None
    now: int | None
    after: int | None
    # What its history says of it. Empty if it has not been measured.
    need: Need
    # Why it would change, or why it would not. Empty if no policy has anything to say.
    why: str

    @property
    def used(self) -> int | None:
        return used_of(self.need, self.subject.resource)


@dataclass(frozen=True)
class SurveyedPod:
    """It holds the pod's JSON, so keep only what you need of it."""

    # Without the scheduler's `nodeName`, which is in `node`. That is None for a pending pod.
    stored: StoredPod
    node: str | None
    namespace: NamespaceState
    workload: Workload
    # Its namespace in the trial, and what the engine made of it there.
    around: Surroundings
    outcome: Outcome
    # The pod as it would be if it were created again.
    after: Pod
    autoscalers: Sequence[Autoscaler]
    # What it requests and uses, and what is claimed as a saving.
    tally: Tally
    # The sizes in its workload's history. `Survey.usage.history` has the measurements.
    learned: Learned

    def group(self, grouping: Grouping) -> Group:
        labels = self.stored.pod.labels, self.around.labels
        return group_of(grouping, self.namespace.name, self.workload, *labels)

    def requests(self) -> Iterator[Request]:
        """CPU and then memory, for each container."""
        pods = self.stored.written, self.stored.held, self.after
        for container in self.after.containers:
            for resource in (CPU, MEMORY):
                field = Field(container.name, "requests", resource)
                written, now, after = (pod.amount(field) for pod in pods)
                subject, need = need_of(self.learned, self.stored.written, field)
                why = reason_for(self.outcome.record, field)
                yield Request(subject, written, now, after, need, why)


def reason_for(record: Record, field: Field, policy: str | None = None) -> str:
    """Why one policy, or any, has changed a request or has not."""
    paths = None, field.resource, f"requests.{field.resource}"
    changes = [(each.policy, each.why) for each in record.changes if each.field == field]
    withheld = [
        (each.policy, each.why)
        for each in record.withheld
        if each.container in (None, field.container) and each.field in paths
    ]
    return "; ".join(dict.fromkeys(why for by, why in changes + withheld if policy in (None, by)))
