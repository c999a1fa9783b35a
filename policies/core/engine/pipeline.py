"""Running the selected policies, in order, over a pod as it was written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

from policies.core.apiserver.surroundings import Surroundings
from policies.core.engine.policy_run import PolicyRun, run_guarded
from policies.core.guard.fitting import Safeguards
from policies.core.guard.headroom import Headroom
from policies.core.guard.operators import unknown_owner
from policies.core.guard.owners import autoscalers_of
from policies.core.guard.tied import is_tied_to_a_node
from policies.core.model.autoscalers import DESPITE_AUTOSCALERS, Autoscaler
from policies.core.model.lookups import Lookups
from policies.core.model.pod import Pod
from policies.core.plugin.context import Context, Inquiries
from policies.core.settings.pod_settings import Configured, PodSettings
from policies.core.systems import origin_of
from policies.core.systems.system import Division


@dataclass
class Pipeline:
    """All that the policies' result for one pod depends on."""

    written: Pod
    settings: PodSettings
    surroundings: Surroundings
    lookups: Lookups
    spare_node_share: Fraction
    # By policy, what it remembered in an earlier call for this pod.
    memos: Mapping[str, Mapping[str, str]]
    is_running: bool = False
    _autoscalers: Sequence[Autoscaler] | None = None

    def run(self) -> list[PolicyRun]:
        """One pass is usually enough. Two things can be judged only on its result."""
        if not self.settings.policies:
            return []
        inquiries = Inquiries(self.lookups, self.settings.skipped, autoscalers=self._other_owners)
        pod, around = self.written, self.surroundings
        context = Context(
            pod,
            around,
            frozenset(self.settings.skipped),
            self.settings.pod_wide.keep_guaranteed and around.qos_class(pod) == "Guaranteed",
            origin_of(pod)[0].divisions(pod, around, self.lookups),
            is_running=self.is_running,
            _inquiries=inquiries,
        )
        runs = self._pass(context, mind_headroom=False)
        if inquiries.misjudged_nodes(runs[-1].pod):
            inquiries.as_scheduled = runs[-1].pod
            runs = self._pass(context, mind_headroom=False)
        # Minding the headroom at every step is slow, and most pods end well within it.
        *earlier, sized = self._versions(runs)
        if earlier and any(self._headroom(earlier, context).refusals(sized)):
            runs = self._pass(context, mind_headroom=True)
        return runs

    def _pass(self, context: Context, *, mind_headroom: bool) -> list[PolicyRun]:
        pod, around = self.written, self.surroundings
        safeguards = self._safeguards
        runs: list[PolicyRun] = []
        for index, variants in enumerate(self.settings.policies):
            if mind_headroom:
                # Requests that Tekton has divided come out of each policy already folded.
                later = () if context.divisions else self.settings.policies[index + 1 :]
                headroom = self._headroom(self._versions(runs), context)
                safeguards = safeguards._replace(
                    headroom=partial(headroom.refusals, before_folding=any(map(_folds, later)))
                )
            memo = self.memos.get(variants[0].policy.name)
            own = replace(context, remembered=memo) if memo else context
            runs.append(run := run_guarded(variants, pod, own, safeguards))
            pod = run.pod
            if run.changes and self._is_despite_autoscalers(run):
                run.memo = {**run.memo, DESPITE_AUTOSCALERS: "true"}
            # The rule lapses once a policy has demoted the pod on purpose.
            if context.stays_guaranteed and run.changed and around.qos_class(pod) != "Guaranteed":
                context = replace(context, stays_guaranteed=False)
            if context.divisions and run.changed:
                context = replace(context, divisions=_divisions_after(run, context.divisions))
        return runs

    @property
    def _safeguards(self) -> Safeguards:
        pod = self.written
        return Safeguards(
            self._other_owners,
            self.spare_node_share,
            # The kubelet judges a raise of a running pod, which keeps its place meanwhile.
            tied=pod if is_tied_to_a_node(pod) and not self.is_running else None,
            operator=None if self.settings.names_owner else unknown_owner(pod),
        )

    def _is_despite_autoscalers(self, run: PolicyRun) -> bool:
        """Noted in the record, so that the pod is not taken for one that came before its HPA."""
        if not self.settings.pod_wide.keep_autoscaled:
            return True
        return not run.policy.minds_autoscalers and any(
            side == "requests" and each.divides_by(run.pod.by_name[name], resource)
            for each in self._other_owners()
            for (name, side, resource), *_ in run.changes
        )

    def _versions(self, runs: Sequence[PolicyRun]) -> list[Pod]:
        return [self.written, *(run.pod for run in runs if run.changed)]

    def _headroom(self, versions: Sequence[Pod], context: Context) -> Headroom:
        def folded(pod: Pod) -> Pod:
            for variants in filter(_folds, self.settings.policies):
                pod = run_guarded(variants, pod, context, self._safeguards).pod
            return pod

        return Headroom(versions, self.surroundings, self.settings.pod_wide.quota_share, folded)

    def _other_owners(self) -> Sequence[Autoscaler]:
        if self._autoscalers is None:
            found = autoscalers_of(self.written, self.surroundings)
            horizontal_too = self.settings.pod_wide.keep_autoscaled
            self._autoscalers = [each for each in found if horizontal_too or not each.targets]
        return self._autoscalers


def _folds(variants: Sequence[Configured]) -> bool:
    """Whether the policy shares requests out anew among containers, as `step-fold` does."""
    policy = variants[0].policy
    return policy.whole_pod and not policy.all_or_nothing


def _divisions_after(run: PolicyRun, divisions: Mapping[str, Division]) -> dict[str, Division]:
    changed = {
        resource
        for (name, side, resource), *_ in run.changes
        if side == "requests" and resource in divisions and name in divisions[resource].needs
    }
    # A policy for the whole pod, such as a fold, has replaced Tekton's shares with its own.
    kept = {resource: each for resource, each in divisions.items() if resource not in changed}
    return kept | {
        resource: each for resource, each in run.divisions.items() if resource in changed
    }
