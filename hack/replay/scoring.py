"""Running a rule over a workload's periods in order, and adding up what it costs."""

from dataclasses import dataclass
from operator import add, gt
from statistics import fmean

from hack.replay.lives import Replaced
from hack.replay.traces import DAY

# A run counts once this many of its task have ended, and a day once this many have passed.
_WARM_UP = 3


@dataclass
class Score:
    periods: int = 0
    under_sized: int = 0
    unused_gib_hours: float = 0
    seconds: float = 0
    seconds_over: float = 0
    unused_core_hours: float = 0
    short_core_hours: float = 0
    resizes: int = 0

    def __add__(self, other):
        return Score(*map(add, vars(self).values(), vars(other).values()))

    def count(self, period, held, *, service):
        hours = period.seconds / 3600
        self.resizes += held.resizes
        if None not in held.memory:
            uses = period.memory if service else [max(period.memory)] * len(period.memory)
            self.periods += 1
            self.under_sized += any(map(gt, uses, held.memory))
            self.unused_gib_hours += _mean_excess(held.memory, uses) / 1024 * hours
        if None not in held.cpu:
            self.seconds += period.seconds
            self.seconds_over += fmean(map(gt, period.cpu, held.cpu)) * period.seconds
            self.unused_core_hours += _mean_excess(held.cpu, period.cpu) / 1000 * hours
            self.short_core_hours += _mean_excess(period.cpu, held.cpu) / 1000 * hours

    def as_json(self):
        """A figure is null if the rule never had a request, as where none was declared."""
        memory = {
            "unusedGibHours": self.unused_gib_hours,
            "underSizedPercent": 100 * self.under_sized / (self.periods or 1),
        }
        cpu = {
            "unusedCoreHours": self.unused_core_hours,
            "shortCoreHours": self.short_core_hours,
            "overPercent": 100 * self.seconds_over / (self.seconds or 1),
            "resizesPerDay": self.resizes * DAY / (self.seconds or 1),
        }
        return (memory if self.periods else dict.fromkeys(memory)) | (
            cpu if self.seconds else dict.fromkeys(cpu)
        )


def score_trace(make_rule, trace, make_life=Replaced):
    """By workflow."""
    scores = {}
    for (workflow, _), periods in trace.workloads.items():
        score = _score_workload(
            make_rule(trace.service), make_life(), periods, service=trace.service
        )
        scores[workflow] = scores.get(workflow, Score()) + score
    return scores


def total(scores):
    return sum(scores, Score())


def _score_workload(rule, life, periods, *, service):
    score, given, ended = Score(), {}, 0
    by_end = sorted(range(len(periods)), key=lambda index: periods[index].end)
    for index, period in enumerate(periods):
        while (next_up := by_end[ended]) in given and periods[next_up].end <= period.start:
            rule.learn(periods[next_up], given[next_up])
            ended += 1
        counts = period.start >= _WARM_UP * DAY if service else ended >= _WARM_UP
        given[index] = period.cpu_request
        if counts:
            cpu, memory = rule.requests(period) if ended else (None, None)
            held = life.hold(period, (cpu or period.cpu_request, memory or period.memory_request))
            given[index] = held.cpu[-1]
            score.count(period, held, service=service)
    return score


def _mean_excess(amounts, others):
    return fmean(max(each - other, 0) for each, other in zip(amounts, others, strict=True))
