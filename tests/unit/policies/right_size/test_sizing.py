"""The rules between what was measured and what a pod gets."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies import DAY, parse_quantity
from policies.core.model.parsing import read_pod
from policies.right_size.history import Observation, read_history
from policies.right_size.measurement import Measurement
from policies.right_size.series import Subject
from policies.right_size.stored import Harm
from tests.support.builders import container, pod, sidecar, tekton_pod
from tests.support.commands import autoscaler
from tests.support.lifetimes import labelled, owned_by
from tests.support.offline import admit
from tests.support.usage import history_of

ON = {"right-size": "true"}
PROBE = {"livenessProbe": {"tcpSocket": {"port": 80}}}
CLAIM = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


def job(memory="4Gi", **fields):
    return pod(container("app", "2", memory, **fields), restartPolicy="Never")


def web(*containers, **spec):
    manifest = pod(*containers or [container("app", "2", "4Gi")], **spec)
    return owned_by(labelled(manifest, {"pod-template-hash": "5d9c"}), "ReplicaSet", "web-5d9c")


def with_more(history, manifest, name, *measurements, resource="memory", daily=False):
    """The history with further measurements, each given as its fields beside the defaults."""
    now, extended = int(time.time()), read_history(history, time.time())
    written = read_pod(manifest).by_name[name].request(resource)
    for number, fields in enumerate(measurements):
        added = Measurement(
            **{"end": now, "id": f"m{number}", "seconds": 60, "used": None} | fields
        )
        extended.add([Observation(Subject(name, resource, daily), written, 0, added)], now)
    return extended.manifest("team", now)


def reason(result, path="requests.memory", name="app"):
    record = result.outcome.record
    said = [c.why for c in record.changes if (c.field.container, c.field.path) == (name, path)]
    return (said or [w.why for w in record.withheld if (w.container, w.field) == (name, path)])[0]


def java(options):
    return {"env": [{"name": "JAVA_TOOL_OPTIONS", "value": options}]}


def test_a_failed_run_raises_a_size_but_is_not_one_of_the_three():
    def after(times):
        history = history_of(job(), {"app": (200, 200)}, times=times)
        failed = {"used": 3000, "quality": "partial"}
        return admit(job(), ON, with_more(history, job(), "app", failed))

    assert (after(2).memory, after(3).memory) == (["4Gi"], ["3631Mi"])
    assert "a pod that failed, or was not measured throughout, reached 3000Mi" in reason(after(3))


def test_the_reason_calls_a_peak_sampled_unless_the_kernel_has_confirmed_it():
    exact = admit(job(), ON, history_of(job(), {"app": (200, 200)}, quality="exact"))

    assert reason(exact) == "4 runs peaked at 200Mi or less"


@given(
    st.integers(1, 9000), st.integers(1, 9000), st.booleans(), st.sampled_from(["normal", "high"])
)
def test_memory_is_never_cut_below_its_peak_nor_raised_if_that_fits(written, peak, daily, caution):
    app = container("app", "2", f"{written}Mi")
    manifest = web(app) if daily else job(f"{written}Mi")

    result = admit(
        manifest, {"right-size.caution": caution}, history_of(manifest, {"app": (1, peak)})
    )

    mib = parse_quantity(result.memory[0]) // parse_quantity("1Mi")
    assert peak <= mib
    assert mib <= written or peak > written


@pytest.mark.parametrize(
    ("app", "spec", "use", "days", "memory", "why"),
    [
        (container("app", "2", "64Mi/128Mi"), {}, 12, {}, "32Mi/128Mi", "memory-min"),
        (container("app", "2", "20Mi"), {}, 12, {}, "20Mi", "fits the written request"),
        (container("app", "2", "512Mi"), {}, 12_000, {"resident": 300}, "512Mi", "page cache"),
        (container("app", "2", "512Mi"), {}, 12_000, {"resident": 900}, "1082Mi", "on two days"),
        (container("app", "2", "512Mi"), {}, 900, {}, "1082Mi", "replica peaked at 900Mi"),
        (container("app", "2", "4Gi", **java("-Xss1m -Xmx3g")), {}, 800, {}, "3380Mi", "heap"),
        (container("app", "2", "4Gi", **java("-Xmx8G")), {}, 800, {}, "4Gi", "heap"),
        (container("app", "2", "4Gi", **java("-XX:MaxRAMPercentage=75")), {}, 800, {}, "976Mi", ""),
        (
            container("app", "2", "4Gi", command=["sh", "-c", "node --max-old-space-size=2000 ."]),
            {},
            800,
            {},
            "2200Mi",
            "its heap may grow to 2000Mi",
        ),
        (container("app", "2", "4Gi"), CLAIM, 800, {}, "4Gi", "volume claim"),
    ],
)
def test_the_memory_of_a_service(app, spec, use, days, memory, why):
    manifest = web(app, **spec)

    result = admit(manifest, ON, history_of(manifest, {"app": (100, use)}, **days))

    assert (result.cpu, result.memory) == (["115m"], [memory])
    assert why in reason(result)


def test_the_margin_alone_does_not_raise_a_tiny_cpu_request():
    manifest = web(container("app", "10m", "64Mi"))

    assert admit(manifest, ON, history_of(manifest, {"app": (1, 12)})).cpu == ["10m"]


def test_stateful_lifts_the_rule_on_volume_claims_and_max_cut_bounds_any_cut():
    history = history_of(web(**CLAIM), {"app": (100, 800)})

    assert admit(web(**CLAIM), {"right-size.stateful": "true"}, history).memory == ["976Mi"]
    bounded = admit(web(), {"right-size.max-cut": "25"}, history)
    assert (bounded.cpu, bounded.memory) == (["1500m"], ["3Gi"])


def test_one_spike_keeps_the_written_request_and_raises_nothing():
    manifest = web(container("app", "2", "1Gi"))
    spike = {"used": 7000, "end": int(time.time()) - 6 * DAY}
    history = with_more(history_of(manifest, {"app": (1, 400)}), manifest, "app", spike, daily=True)

    assert admit(manifest, ON, history).memory == ["1Gi"]


@pytest.mark.parametrize(
    ("probe", "start", "boost", "cpu"),
    [
        (PROBE, 700, {}, "700m"),
        (PROBE, 3000, {}, "1"),
        (PROBE, 0, {}, "1"),
        ({}, 700, {}, "16m"),
        (PROBE, 700, {"startup-boost.requests": "true"}, "1400m"),
    ],
)
def test_a_container_with_a_probe_starts_with_what_its_start_needs(probe, start, boost, cpu):
    manifest = web(container("app", "1", "1Gi", **probe))

    result = admit(manifest, ON | boost, history_of(manifest, {"app": (5, 60)}, start=start))

    assert result.cpu == [cpu]


BRIEF = {"quality": "brief"}


@pytest.mark.parametrize(
    ("written", "runs", "expected"),
    [
        ("4Gi", [BRIEF] * 3, "337Mi"),
        ("64Mi", [BRIEF] * 3, "64Mi"),
        ("4Gi", [BRIEF] * 2, "4Gi"),
        ("4Gi", [], "4Gi"),
        ("4Gi", [BRIEF] * 3 + [{"quality": "partial"}], "4Gi"),
        ("4Gi", [BRIEF] * 2 + [BRIEF | {"used": 1000}], "1780Mi"),
        ("4Gi", [BRIEF] * 2 + [{"used": 10}], "337Mi"),
    ],
    ids=["brief", "small", "too few", "never ran", "once longer", "seen large", "once measured"],
)
def test_a_step_that_is_always_brief_gets_the_size_of_the_largest(written, runs, expected):
    task = tekton_pod(("1", written), ("1", "4Gi"), restartPolicy="Never")
    history = with_more(history_of(task, {"step-1": (100, 200)}), task, "step-0", *runs)

    assert admit(task, ON | {"step-fold": "false"}, history).memory == [expected, "337Mi"]


@pytest.mark.parametrize(("run", "mib"), [({"used": 60}, 315), (BRIEF, 312), ({"used": 900}, 1630)])
def test_the_init_container_of_a_service_is_sized_by_one_start(run, mib):
    manifest = web(init=[container("migrate", "2", "4Gi")])
    history = with_more(history_of(manifest, {"app": (100, 200)}), manifest, "migrate", run)

    total = admit(manifest, ON, history).outcome.sized.total("requests")

    assert total["memory"] == parse_quantity(f"{mib}Mi")


@pytest.mark.parametrize(("days_ago", "cpu", "memory"), [(6, "2", "4Gi"), (8, "115m", "312Mi")])
@pytest.mark.parametrize("labels", [ON, ON | {"right-size.raise": "false"}])
def test_after_harm_a_service_has_its_written_requests_for_a_week(labels, days_ago, cpu, memory):
    at = int(time.time()) - days_ago * DAY
    harm = Harm(cause="restarts", at=at, pod="web-x", container="app", service=True)
    history = history_of(web(), {"app": (100, 200)}, harm=[harm], ago=3 * DAY)

    result = admit(web(), labels, history)

    assert (result.cpu, result.memory) == ([cpu], [memory])
    assert ("app restarted three times in an hour" in reason(result)) == (days_ago < 7)


def test_harm_also_undoes_what_an_earlier_policy_took_off():
    harm = Harm(cause="oom-kill", at=int(time.time()), pod="x", container="app")
    history = history_of(job("4Gi/4Gi"), {"app": (100, 200)}, harm=[harm])

    assert admit(job("4Gi/4Gi"), ON | {"overcommit.memory": "25"}, history).memory == ["4Gi/4Gi"]


def hpa(least=3, most=20, *metrics):
    return autoscaler(minReplicas=least, maxReplicas=most, metrics=list(metrics or [aim()]))


def aim(resource="cpu", percent=70, name=None):
    source = {"name": resource, "target": {"type": "Utilization", "averageUtilization": percent}}
    if name:
        return {"type": "ContainerResource", "containerResource": source | {"container": name}}
    return {"type": "Resource", "resource": source}


KEDA = {
    "apiVersion": "keda.sh/v1alpha1",
    "kind": "ScaledObject",
    "metadata": {"name": "web"},
    "spec": {
        "scaleTargetRef": {"name": "web"},
        "minReplicaCount": 3,
        "triggers": [{"type": "cpu", "metricType": "Utilization", "metadata": {"value": "70"}}],
    },
}


@pytest.mark.parametrize(
    ("scaler", "replicas", "use", "cpu", "memory", "why"),
    [
        (hpa(), 3, 200, "315m", "312Mi", "(600m) must fit HorizontalPodAutoscaler web's minimum"),
        (KEDA, 3, 200, "315m", "312Mi", "ScaledObject web's minimum of 3 at 70%"),
        (hpa(), 6, 1400, "2", "312Mi", "minimum of 3"),
        (hpa(3, 4), 3, 200, "429m", "312Mi", "maximum of 4"),
        (hpa(), 3, 2500, "2", "312Mi", "would scale in with a larger request"),
        (hpa(), 0, 200, "2", "312Mi", "the use of all replicas is not known yet"),
        (hpa(3, 20, aim(), aim("cpu", 50)), 3, 200, "440m", "312Mi", "at 50%"),
        (hpa(3, 20, aim("memory", 50)), 3, 200, "220m", "440Mi", "its busiest replica needed"),
    ],
)
def test_under_an_hpa_the_known_peak_still_fits_its_replicas(
    scaler, replicas, use, cpu, memory, why
):
    history = history_of(web(), {"app": (use, 200)}, replicas=replicas)

    result = admit(web(), ON, history, scaler)

    assert (result.cpu, result.memory) == ([cpu], [memory])
    assert why in reason(result, "requests.cpu")


@pytest.mark.parametrize(
    ("proxy", "scaler", "expected"),
    [
        ("1", hpa(), {"proxy": 158, "app": 315}),
        # The sidecar may not have more than was written, so the app holds the rest.
        ("100m", hpa(), {"proxy": 100, "app": 372}),
        ("1", hpa(3, 20, aim(name="app")), {"proxy": 115, "app": 315}),
        # The HPA cannot work without the sidecar's request, and adding one would start it.
        (None, hpa(), {"proxy": None, "app": 2000}),
    ],
)
def test_an_hpa_adds_up_the_requests_of_sidecars_too(proxy, scaler, expected):
    manifest = web(init=[sidecar("proxy", proxy)])
    history = history_of(manifest, {"app": (200, 200), "proxy": (100, 50)}, replicas=3)

    sized = admit(manifest, ON, history, scaler).outcome.sized

    assert {each.name: each.request("cpu") for each in sized.containers} == expected


def test_keep_autoscaled_false_lifts_the_bounds():
    history = history_of(web(), {"app": (200, 200)}, replicas=3)

    assert admit(web(), ON | {"keep-autoscaled": "false"}, history, hpa()).cpu == ["220m"]


@given(
    st.lists(st.tuples(st.integers(1, 4000), st.integers(1, 4000)), min_size=1, max_size=3),
    st.integers(1, 10),
    st.integers(1, 10),
    st.integers(10, 150),
    st.sampled_from([ON, {"right-size.cpu-max": "50m"}, ON | {"overcommit.cpu": "10"}]),
)
def test_an_hpa_wants_the_same_replicas_at_any_known_load(sizes, least, replicas, percent, labels):
    manifest = web(*(container(f"c{n}", f"{size}m/8") for n, (size, _) in enumerate(sizes)))
    uses = {f"c{n}": (use, 50) for n, (_, use) in enumerate(sizes)}
    history = history_of(manifest, uses, replicas=replicas, times=3)

    outcome = admit(manifest, labels, history, hpa(least, 30, aim("cpu", percent))).outcome

    def wanted(sized, load):
        return max(least, -(-load * 100 // (sized.total("requests")["cpu"] * percent)))

    peak = replicas * sum(use for _, use in sizes)
    for load in (0, peak // 2, peak):
        assert wanted(outcome.sized, load) == wanted(outcome.written, load)
