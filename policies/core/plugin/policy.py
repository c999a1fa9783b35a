"""The base class of every policy."""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal

from policies.core.model.pod import Pod
from policies.core.plugin.context import Context
from policies.core.plugin.plan import Plan
from policies.core.plugin.policy_settings import Settings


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
    # Whether it keeps the requests that an HPA divides by within bounds itself. See `Context`.
    minds_autoscalers: ClassVar[bool] = False
    # Whether a pod cannot run without its changes. Then they are made even to a pod that is tied
    # to one node, or that an unknown operator owns.
    is_essential: ClassVar[bool] = False
    # Whether a proposal that does not fit as a whole is withheld as a whole, and never clamped.
    all_or_nothing: ClassVar[bool] = False
    # Whether it sizes the pod as a whole. Then a rule cannot set it for single containers, and it
    # sees the requests of Tekton's steps as they are, and not undivided.
    whole_pod: ClassVar[bool] = False
    # Settings that concern the whole pod although the policy does not, spelt as in labels.
    whole_pod_settings: ClassVar[tuple[str, ...]] = ()
    # A pod that requests one of these resources turns the policy on, unless a setting says no.
    on_for_resources: ClassVar[tuple[str, ...]] = ()
    # A label under `podfit.io/` that is set to "true" on the pods that it has changed.
    marker: ClassVar[str | None] = None

    # Annotate this with your own model to declare settings.
    settings: Settings

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def propose(self, pod: Pod, context: Context, plan: Plan) -> None:
        """Write into `plan`. `pod` holds the changes of the policies that ran before."""
