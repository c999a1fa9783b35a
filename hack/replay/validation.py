"""Whether margins that were chosen on some workflows hold on another."""

import itertools
from functools import partial

from hack.replay.peers import Vpa
from hack.replay.podfit import Podfit
from hack.replay.scoring import Score, score_trace, total
from policies.right_size.estimator import Tuning

CANDIDATES = [Tuning(*each) for each in itertools.product((0.35, 0.5, 0.75), (32, 56, 128))]


def leave_workflows_out(traces):
    """Yields each workflow, the tuning that the others choose, and its score beside VPA's.

    A workflow that is in several traces is left out of all of them together.
    """
    vpa = _scores(Vpa, traces)
    tried = {each: _scores(partial(Podfit, tuning=each, cpu=False), traces) for each in CANDIDATES}
    for left_out in sorted({workflow for _, workflow in vpa}):
        chosen = min(CANDIDATES, key=lambda each: _cost(tried[each], vpa, left_out))
        own, peer = (
            total(score for (_, workflow), score in scores.items() if workflow == left_out)
            for scores in (tried[chosen], vpa)
        )
        yield left_out, chosen, own, peer


def _scores(make_rule, traces):
    return {
        (trace.name, workflow): score
        for trace in traces
        for workflow, score in score_trace(make_rule, trace).items()
    }


def _cost(own, vpa, left_out):
    """First the runs that are under-sized beyond VPA's, trace by trace. Then unused memory."""
    excess, kept = {}, Score()
    for (trace, workflow), score in own.items():
        if workflow != left_out:
            difference = score.under_sized - vpa[trace, workflow].under_sized
            excess[trace] = excess.get(trace, 0) + difference
            kept += score
    return sum(max(each, 0) for each in excess.values()), kept.unused_gib_hours
