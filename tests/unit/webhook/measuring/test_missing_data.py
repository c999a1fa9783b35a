"""Whatever is dropped from, delayed in or cut off a stream of samples, no size falls for it."""

from hypothesis import given, settings
from hypothesis import strategies as st

from policies.core.model.quantity import GIB
from policies.right_size.history import History
from policies.right_size.learned import read_learned
from policies.right_size.series import Subject
from tests.support.builders import container, pod
from tests.support.usage import ended, observed, status_with
from webhook.cluster.prometheus import PartialAnswerError, Series
from webhook.measuring.evidence import observe_run
from webhook.measuring.run_queries import read_runs
from webhook.measuring.source import RunUse
from webhook.measuring.track import Track

JOB = pod(container("app", "2", "4Gi"), restartPolicy="Never")
STEP, COUNT = 15, 80
LABELS = {"namespace": "team", "pod": "pod", "container": "app"}
# Six samples in a row are 90 s. A shorter hole cannot be told from a slow scrape.
HOLES = st.tuples(st.integers(0, COUNT - 6), st.integers(6, COUNT))


class Answers:
    matchers = ""

    def __init__(self, samples, warns):
        self._samples, self._warns = samples, warns

    def require_one_cluster(self, _metric):
        pass

    def query(self, expression, _at):
        found = []
        if expression.startswith("container_memory_working_set"):
            found = [Series(LABELS, [(at, mib * 2**20) for at, mib in self._samples])]
        elif expression.startswith("container_cpu"):
            found = [Series(LABELS, [(at, at / 10) for at, _ in self._samples])]
        if self._warns:
            raise PartialAnswerError("a store did not answer", found)
        return found


def queried(run, samples, now, warns=False):
    return next(read_runs(Answers(samples, warns), [run], now, None))


def polled(run, samples, _now):
    track = Track(run.created)
    for at, mib in samples:
        track.add(at, STEP, 100, mib)
    return RunUse(run, {"app": track.samples(STEP)} if samples else {})


def sizes(history, now):
    """What the next pod would get, where the written request stands for too little evidence."""
    learned = read_learned(history.manifest("team", now)) if history else None
    for resource, written, unit in (("cpu", 2000, 2000), ("memory", 4 * GIB, 4096)):
        need = learned and learned.need(Subject("app", resource, service=False), written)
        yield need.request if need and need.measured >= 3 else unit


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.tuples(st.integers(10, 3000), st.sampled_from(["", "hole", "late", "warns"]), HOLES),
        min_size=4,
        max_size=10,
    ),
    st.sampled_from([queried, polled]),
)
def test_no_size_falls_because_of_samples_that_are_known_to_be_missing(runs, read):
    history = History("Pod/pod")
    for number, (mib, fault, (first, length)) in enumerate(runs):
        start = 100_000 + 5000 * number
        end, samples = start + STEP * COUNT, [(start + STEP * (n + 1), mib) for n in range(COUNT)]
        run, now = observed(JOB, status_with(JOB, ended(start, end)), start), end + 1000
        if fault == "warns" and read is queried:
            use = queried(run, samples, now, warns=True)
        elif fault == "late" and read is queried:
            use = queried(run, samples[:-2], now := end + 20)
        else:
            use = read(run, samples[:first] + samples[first + length :] if fault else samples, now)
        before = list(sizes(history, now))

        history.add(observe_run(use, now), now)

        if fault:
            assert all(map(int.__ge__, sizes(history, now), before))
    whole = sum(not fault for _, fault, _ in runs)
    assert (next(sizes(history, now)) < 2000) == (whole >= 3)
