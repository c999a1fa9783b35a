"""The alerts and the docs name only metrics that exist."""

import re
import shutil
import subprocess

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.chart import CHART, render, succeeded
from tests.harness.podfit import Podfit, registered, write_certificate
from tests.harness.processes import eventually, free_port
from tests.harness.tools import ROOT
from tests.support import interface
from tests.support.builders import container, pod

MONITORED = {key: {"enabled": True} for key in ("serviceMonitor", "prometheusRule", "dashboard")}
TARGET = 'job="sizer-podfit", namespace="ops", pod="a"'
# For each alert: a series, its values each minute while all is well, and while it is not.
CASES = {
    "PodfitDown": ("up{%s}", "1+0", "0+0"),
    "PodfitNotReached": (
        'apiserver_admission_webhook_fail_open_count{name="pods.podfit.io", %s}',
        "5+0",
        "0+1",
    ),
    "PodfitCertificateExpiring": (
        "podfit_certificate_expiry_timestamp_seconds{%s}",
        f"{29 * 86400}+0",
        f"{6 * 86400}+0",
    ),
    "PodfitCertificateStuck": ("podfit_certificate_current{%s}", "1+0", "0+0"),
    "PodfitConfigInvalid": ("podfit_config_valid{%s}", "1+0", "0+0"),
    "PodfitCacheStale": ('podfit_cache_age_seconds{resource="nodes", %s}', "90+0", "0+60"),
    "PodfitCacheForbidden": ('podfit_cache_forbidden{resource="nodes", %s}', "0+0", "1+0"),
    "PodfitPolicyFailing": ('podfit_policy_failures_total{policy="defaults", %s}', "5+0", "0+1"),
    "PodfitPluginBroken": ("podfit_broken_plugins{%s}", "0+0", "1+0"),
    "PodfitSkippingPods": ('podfit_reviews_skipped_total{reason="error", %s}', "5+0", "0+1"),
    "PodfitSlow": ('podfit_review_duration_seconds_bucket{le="0.5", %s}', "0+100", "0+90"),
    "PodfitBadSettings": ("podfit_bad_settings_total{%s}", "5+0", "0+1"),
    "PodfitControllerDown": ("podfit_controller_leader{%s}", "1+0", "0+0"),
    "PodfitControllerFailing": (
        'podfit_controller_failures_total{action="evict", %s}',
        "5+0",
        "0+1",
    ),
    "PodfitControllerCacheStale": (
        'podfit_cache_failures_total{resource="pods", %s}',
        "5+0",
        "0+6",
    ),
    "PodfitBoostStuck": ("podfit_boosts_stuck{%s}", "0+0", "1+0"),
    "PodfitResizesFailing": ('podfit_resizes_total{outcome="taken-back", %s}', "5+0", "0+1"),
    "PodfitUnderSizing": ("podfit_learn_under_sized_runs_total{%s}", "5+0", "0+10"),
    "PodfitSizesRolledBack": ('podfit_harm_total{cause="oom-kill", %s}', "5+0", "0+1"),
    "PodfitHistoriesFull": ("podfit_learn_refused_total{%s}", "5+0", "0+1"),
}


@pytest.fixture(scope="module")
def objects():
    return render(
        MONITORED | {"controller": {"startupBoost": {"enabled": True}}},
        release="sizer",
        namespace="ops",
    )


@pytest.fixture(scope="module")
def rules(objects):
    return objects["PrometheusRule", "sizer-podfit"]["spec"]


def promtool(directory, *arguments, **files):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not on PATH; it comes with Prometheus, but not conda-forge's")
    for name, content in files.items():
        (directory / name).write_text(yaml.safe_dump(content))
    command = ["promtool", *arguments]
    succeeded(subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False))


def test_each_alert_fires_when_it_should_and_not_otherwise(rules, tmp_path):
    controller_alerts = {rule["alert"] for rule in rules["groups"][1]["rules"]}

    def scenario(alert, series, values, firing):
        all_reviews = f'podfit_review_duration_seconds_bucket{{le="+Inf", {TARGET}}}'
        slowest = all_reviews.replace("+Inf", "3")
        job = "podfit-controller" if alert in controller_alerts else "podfit"
        given = {
            series % TARGET.replace("podfit", job): values,
            slowest: "0+100",
            all_reviews: "0+100",
        }
        query = f'count(ALERTS{{alertname="{alert}", alertstate="firing"}})'
        expected = [{"labels": "{}", "value": 1}] if firing else []
        return {
            "interval": "1m",
            "input_series": [{"series": key, "values": f"{given[key]}x70"} for key in given],
            "promql_expr_test": [{"expr": query, "eval_time": "70m", "exp_samples": expected}],
        }

    tests = [
        scenario(alert, series, values, firing)
        for alert, (series, *both) in CASES.items()
        for firing, values in enumerate(both)
    ]

    assert [rule["alert"] for group in rules["groups"] for rule in group["rules"]] == list(CASES)
    suite = {"rule_files": ["rules"], "tests": tests}
    promtool(tmp_path, "test", "rules", "suite", rules=rules, suite=suite)


def test_every_metric_that_an_alert_reads_exists(plane, rules, tmp_path):
    kube, certificate = plane.kube, write_certificate(tmp_path)[0]
    namespace, nowhere = kube.namespace({"mode": "audit"}), f"https://127.0.0.1:{free_port()}"
    expressions = " ".join(rule["expr"] for rule in rules["groups"][0]["rules"])
    named = set(re.findall(r"(\w+)\{", expressions)) - {"up"}

    def api_server_counts(metric):
        kube.try_create(pod(container("app")), namespace, dry_run=True)
        return re.search(
            rf'^{metric}\{{.*name="pods.podfit.io"', kube.http.get("/metrics").text, re.MULTILINE
        )

    # The API server has these series only once a call has failed.
    for policy, suffix in (("Ignore", "fail_open_count"), ("Fail", "rejection_count")):
        metric = f"apiserver_admission_webhook_{suffix}"
        with registered(kube, "pods", nowhere, certificate, failurePolicy=policy):
            eventually(lambda metric=metric: api_server_counts(metric))
        named.remove(metric)
    with Podfit(tmp_path, f"--kubeconfig={kube.kubeconfig}") as podfit:
        families = text_string_to_metric_families(podfit.admin("/metrics").text)
        assert named - {sample.name for family in families for sample in family.samples} == set()


def test_the_controller_has_alerts_only_where_it_runs():
    groups = render(MONITORED)["PrometheusRule", "podfit"]["spec"]["groups"]

    assert [group["name"] for group in groups] == ["podfit"]


def test_the_service_monitor_finds_the_admin_port(objects):
    monitor = objects["ServiceMonitor", "sizer-podfit"]["spec"]
    service = objects["Service", "sizer-podfit"]

    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    ports = {port["name"]: port["port"] for port in service["spec"]["ports"]}
    assert [ports[endpoint["port"]] for endpoint in monitor["endpoints"]] == [8080]


def test_the_docs_name_every_metric_and_alert_and_no_others():
    def found(pattern, paths):
        return {name for path in paths for name in re.findall(pattern, path.read_text())}

    declared = set(interface.metrics())

    assert declared - found(r"podfit_\w+", ROOT.glob("docs/**/*.md")) == set()
    assert found(r"\| `(podfit_\w+)", [ROOT / "docs/reference/metrics.md"]) - declared == set()
    assert found(r"podfit_controller_\w+", (CHART / "files").iterdir()) - declared == set()
    assert found(r"`(Podfit\w+)`", [ROOT / "docs/guide/troubleshooting.md"]) == set(CASES)
