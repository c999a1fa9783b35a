"""`podfit report` on a cluster of its own, against the real scheduler and in a real browser."""

import csv
import io
import json
import re
import time
from random import Random

import pytest
import yaml

from policies import DAY, parse_quantity
from policies.core.model.capacity import Capacity
from policies.right_size.stored import Harm
from tests.harness.browser import CHROMIUM, chromium, opened
from tests.harness.chart import render
from tests.harness.control_plane import ControlPlane
from tests.harness.processes import eventually
from tests.harness.prometheus import Prometheus
from tests.support.builders import container, node, pod
from tests.support.commands import controller, flat, namespace, run
from tests.support.lifetimes import owned_by, report_life
from tests.support.offline import admit
from tests.support.usage import history_of, scraped

TAINT = {"key": "pool", "value": "batch", "effect": "NoSchedule"}
NODES = [
    *(node(f"large-{n}", "16", "64Gi", others={"pods": "20"}) for n in range(6)),
    *(node(f"ssd-{n}", "8", "16Gi", {"disk": "ssd"}) for n in range(3)),
    *(node(f"batch-{n}", "8", "16Gi", {"pool": "batch"}, [TAINT]) for n in range(3)),
]
NAMESPACES = ("shop", "data", "sized", "young", "unseen", "empty")
ON = {"right-size": "true"}
PRICE = "--price=cpu=0.03,memory=0.004"
MARKUP = '=1+1</noscript><img src=x onerror="alert(1)">#%41 é'
HARM = Harm(cause="oom-kill", at=int(time.time()), pod="<b>pod", container="app", service=True)


def replica(name, cpu, memory, team="shop", kind="ReplicaSet", **spec):
    manifest = pod(container("app", cpu, memory), labels={"team": team}, **spec)
    return owned_by(manifest, kind, name)


def workloads():
    """Each is a namespace, a pod, its replicas, its use and anything else about its history."""
    random = Random(1)
    for n in range(16):
        cpu, memory = random.choice((500, 1000, 2000)), random.choice((512, 2048, 4096))
        use = int(cpu * random.uniform(0.1, 0.6)), int(memory * random.uniform(0.2, 0.7))
        manifest = replica(f"web-{n}", f"{cpu}m", f"{memory}Mi", ("shop", "search")[n % 2])
        yield "shop", manifest, 3, use, {}
    on_batch = {"nodeSelector": {"pool": "batch"}, "tolerations": [TAINT]}
    yield "data", replica("db", "3", "4Gi", "data", nodeSelector={"disk": "ssd"}), 4, (900, 999), {}
    yield "data", replica("batch", "3", "4Gi", "data", **on_batch), 6, (1500, 900), {}
    yield "data", replica("small", "100m", "128Mi", "data"), 2, (400, 500), {}
    yield "data", replica("killed", "1", "1Gi", "data"), 1, (100, 100), {"harm": [HARM]}
    yield "data", replica("a", "1", "1Gi", annotations={"workload": MARKUP}), 1, (100, 100), {}
    earlier = replica("earlier", "1", "1Gi")
    sized = admit(earlier, ON, history(earlier, (100, 100))).pod
    yield "sized", sized, 1, (100, 100), {"written": earlier}
    yield "young", replica("new", "1", "1Gi"), 1, (100, 100), {"times": 1}
    yield "unseen", replica("unseen", "1", "1Gi"), 1, None, {}


def history(manifest, use, written=None, times=8, **others):
    return history_of(written or manifest, {"app": use}, times=times, **others)


def daemon(name):
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    spec = {"affinity": {"nodeAffinity": required}, "tolerations": [{"operator": "Exists"}]}
    return replica("agent", "500m", "512Mi", "platform", "DaemonSet", **spec)


def schedule(kube, nodes, pods):
    """Start afresh with these nodes, and say how many of these pods the scheduler cannot place."""
    for name in (*NAMESPACES, "kube-system"):
        kube.request("DELETE", f"/api/v1/namespaces/{name}/pods", gracePeriodSeconds=0).checked()
    kube.request("DELETE", "/api/v1/nodes").checked()
    for each in nodes:
        kube.add_node(each)
        kube.create(daemon(each["metadata"]["name"]), "kube-system")

    def unplaced():
        stored = kube.get("/api/v1/pods")["items"]
        assert all(each["status"].get("conditions") for each in stored)
        return [sum("nodeName" not in each["spec"] for each in stored)]

    eventually(lambda: unplaced() == [0], seconds=60)
    for name, manifest in pods:
        kube.create(manifest, name)
    return eventually(unplaced, seconds=60)[0]


def as_written():
    pods = [(name, each) for name, each, replicas, *_ in workloads() for _ in range(replicas)]
    # Pods that can run anywhere come last, so that they cannot crowd the others out.
    return sorted(pods, key=lambda each: "nodeSelector" not in each[1]["spec"])


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("report"), controllers=False) as plane:
        kube, chart = plane.kube, render({"controller": {"learn": {"enabled": True}}})
        plane.start_client("kube-scheduler", "--kube-api-qps=1000", "--kube-api-burst=1000")
        kube.create(chart["CustomResourceDefinition", "usagehistories.podfit.io"])
        eventually(lambda: kube.request("GET", "/apis/podfit.io/v1/usagehistories").ok)
        for name in NAMESPACES:
            kube.create(namespace(name))
        for name, manifest, _, use, others in workloads():
            if use:
                kube.create(history(manifest, use, namespace=name, **others))
        assert schedule(kube, NODES, as_written()) == 0
        yield plane


@pytest.fixture(scope="module")
def podfit(plane):
    def succeed(*arguments, kubeconfig=plane.kube.kubeconfig):
        result = run(*arguments, "--kubeconfig", kubeconfig)
        assert result.exit_code == 0, result.output
        return result.stdout

    return succeed


@pytest.fixture(scope="module")
def figures(podfit):
    return json.loads(podfit("report", "-A", "-ojson", "--by=label:team", PRICE))


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def html(podfit, plane):
    podfit("report", path := plane.directory / "report.html", "-A", "--by=label:team", PRICE)
    return path


def names_shown(page):
    return page.locator("#list [aria-expanded]:visible").all_inner_texts()


def test_the_figures_are_those_of_audit(figures, podfit):
    audit = json.loads(podfit("audit", "-A", "--set=right-size=true", "-ojson"))["total"]

    names = {"givenBack": "saved", "cuts": "cut", "raises": "raised"}
    for ours in ("now", "after", "used", *names):
        theirs = names.get(ours, ours)
        amounts = audit[theirs]["millicores"] / 1000, audit[theirs]["memoryBytes"] / 2**30
        assert all(amounts)
        assert tuple(figures["total"][ours].values()) == pytest.approx(amounts)


def test_what_has_been_given_back_is_what_savings_says(podfit):
    total = json.loads(podfit("report", "-n", "sized", "-ojson"))["total"]
    shares = json.loads(podfit("savings", "-n", "sized", "-ojson"))["total"]["savedShare"]

    for unit, resource in (("cores", "cpu"), ("gib", "memory")):
        assert total["givenBack"][unit] / total["written"][unit] == pytest.approx(shares[resource])


def test_the_parts_add_up(figures):
    total, nodes, cost = figures["total"], figures["nodes"], figures["monthlyCost"]
    for unit, capacity in (("cores", 144), ("gib", 480)):
        requested = sum(team["now"][unit] for team in figures["teams"])
        held = sum(each[unit] for each in figures["heldBy"].values())
        assert requested + nodes["unrequested"][unit] == pytest.approx(capacity)
        assert requested - total["cuts"][unit] + total["raises"][unit] == pytest.approx(held)
        assert held == pytest.approx(total["after"][unit])

    shares = sum(team["monthlySaving"] for team in figures["teams"])
    freed = sum(
        (kind["asNow"] - kind["asSized"]) * (kind["cores"] * 0.03 + kind["gib"] * 0.004) * 730
        for kind in nodes["kinds"]
    )
    assert shares + figures["unrequestedMonthlySaving"] == pytest.approx(freed)
    assert cost["asNow"] - cost["asSized"] == pytest.approx(freed)
    assert set(figures["heldBy"]) == {"in-use", "margin", "harm", "unmeasured", "left-out"}


def test_the_csv_has_each_container_and_no_formula(podfit):
    text = podfit("report", "-n", "data", "-ocsv")
    rows = {row["workload"]: row for row in csv.DictReader(io.StringIO(text))}

    assert set(rows) == {"db", "batch", "small", "killed", f"'{MARKUP}"}
    columns = ("written_cores", "new_cores", "used_cores", "measured")
    assert [float(rows["db"][f"cpu_{each}"]) for each in columns] == [3, 0.955, 0.9, 8]
    assert (rows["db"]["pods"], rows["killed"]["memory_cause"]) == ("4", "harm")


def test_pods_outside_the_report_keep_their_room(podfit, figures):
    part = json.loads(podfit("report", "-n", "young", "-ojson"))

    assert part["nodes"]["asSized"] == part["nodes"]["asWritten"] == figures["nodes"]["asNow"]
    assert part["nodes"]["otherPods"]["cores"] == pytest.approx(
        figures["total"]["now"]["cores"] - 1
    )
    assert part["monthlyCost"] is None


def test_a_user_who_may_not_list_nodes_gets_the_rest(plane, podfit):
    rule = {"apiGroups": ["*"], "resources": ["pods", "namespaces"], "verbs": ["get", "list"]}
    kubeconfig = plane.write_kubeconfig("reader", plane.service_account("reader", [rule])())

    found = json.loads(podfit("report", "-n", "shop", "-ojson", PRICE, kubeconfig=kubeconfig))

    assert (found["total"]["pods"], found["nodes"], found["monthlyCost"]) == (48, None, None)
    assert "nodes are not counted, as you may not list all nodes and all pods" in found["warnings"]
    assert "Not counted" in podfit("report", "-", "-n", "shop", PRICE, kubeconfig=kubeconfig)


def test_the_page_has_a_default_name_and_the_finding_is_printed(podfit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    said = flat(podfit("report", "-A"))

    assert re.match(r"Right-sizing would free \d of 12 nodes\. Source: podfit's usage hist", said)
    assert (tmp_path / "podfit-report.html").read_text("utf-8").startswith("<!DOCTYPE html>")


@pytest.mark.parametrize(
    ("name", "finding", "notice"),
    [
        ("empty", "There are no running pods to report on", ""),
        ("unseen", "There are no measurements to size these pods by", "add --prometheus URL"),
        ("young", "No request would change yet", "measured on more than 1 whole day"),
    ],
)
def test_the_page_says_when_it_has_little_to_go_by(podfit, name, finding, notice):
    page = flat(podfit("report", "-", "-n", name, PRICE))

    assert f"<h1>{finding}</h1>" in page
    assert notice in page


def test_the_charts_can_come_from_a_prometheus(plane, podfit):
    (stored,) = plane.kube.get("/api/v1/namespaces/unseen/pods")["items"]
    now, stored = time.time(), stored | {"apiVersion": "v1", "kind": "Pod"}
    report_life(plane.kube, stored, start := (now // DAY - 3) * DAY)
    with Prometheus(plane.directory / "prometheus") as prometheus:
        name = stored["metadata"]["name"]
        prometheus.add(scraped("unseen", name, "app", start, now, lambda _: (200, 300), 120))

        page = podfit("report", "-", "-n", "unseen", "--prometheus", prometheus.url)

    assert [bars.count("M") for bars in re.findall(r'class="whole" d="(.*?)"', page)] == [3, 3]
    assert "The highest is 300Mi." in page


def test_the_page_shows_the_figures_and_what_they_lack(browser, html, figures):
    nodes, cost = figures["nodes"], figures["monthlyCost"]
    with opened(browser, html) as page:
        assert page.inner_text("h1") == (
            f"Right-sizing would free {nodes['asNow'] - nodes['asSized']} of 12 nodes, "
            f"worth {cost['asNow'] - cost['asSized']:,.0f} a month"
        )
        assert "In 2 of 25 workloads, requests of" in page.inner_text("#summary .notices")
        assert "Every running pod still fits" in page.inner_text("#fallback")
        assert "In <b>pod, app was OOM-killed at" in page.inner_text("#harm")


def test_workloads_are_searched_sorted_and_opened_by_keyboard(browser, html):
    with opened(browser, html) as page:
        assert len(names_shown(page)) == 20
        page.locator("#more").press("Enter")
        assert len(names_shown(page)) == 25

        page.locator("#search").press_sequentially("SEARCH web-1")
        for key in ("Tab", "Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        assert names_shown(page) == ["web-1", "web-11", "web-13", "web-15"]
        page.keyboard.press("Enter")
        assert names_shown(page)[0] == "web-15"

        for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        assert page.locator("figure svg:visible").count() == 2
        assert "peak of each day, up to " in page.inner_text(".detail:visible")
        assert "On 8 days, its busiest replica peaked at" in page.inner_text(".detail:visible")


def test_a_link_leads_to_a_team_a_cause_or_a_workload(browser, html):
    with opened(browser, html, "#team/data") as page:
        assert sorted(names_shown(page)) == ["batch", "db", "killed", "small"]
        assert page.inner_text(".share:visible").startswith("data requests 31.2 cores")

        page.click("#causes >> text=Rolled back after harm")
        page.locator("text=Showing 1 of 1.").wait_for()
        assert names_shown(page) == ["killed"]

        page.click("#harm a")
        assert "back at its written request" in page.inner_text(".detail:visible")


def test_a_name_with_markup_stays_text_and_can_be_linked(browser, html):
    with opened(browser, html) as page:
        page.fill("#search", "onerror")
        page.click("#list [aria-expanded]")
        link = page.get_attribute(".detail a", "href")
    with opened(browser, html, link) as page:
        assert page.inner_text("#list [aria-expanded=true]") == MARKUP
        assert page.locator("img").count() == 0


def test_without_scripts_every_chart_is_shown(browser, html):
    with opened(browser, html, java_script_enabled=False) as page:
        assert page.locator("figure svg:visible").count() == 2 * 23


def test_the_page_fits_a_phone_follows_dark_mode_and_prints_its_summary_on_one_sheet(browser, html):
    paper = "getComputedStyle(document.body).backgroundColor"
    with opened(browser, html, "#team/data", width=360, color_scheme="dark") as page:
        page.click("#list [aria-expanded] >> nth=0")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate(paper) == "rgb(16, 21, 20)"

        page.emulate_media(media="print")
        page.evaluate("document.querySelectorAll('#summary ~ *').forEach(each => each.remove())")
        assert page.evaluate(paper) == "rgb(255, 255, 255)"
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 1


def test_the_sizes_are_those_of_export(plane, podfit, tmp_path):
    template = pod(container("app", "2", "4Gi"), labels={"app": "web", "pod-template-hash": "5d"})
    manifest = owned_by(template, "ReplicaSet", "web-5d")
    for each in (controller(template), manifest, history(manifest, (200, 400), namespace="empty")):
        plane.kube.create(each, "empty")

    podfit("export", tmp_path, "-n", "empty")
    (workload,) = json.loads(podfit("report", "-n", "empty", "-ojson"))["workloads"]

    (patch,) = (each for each in tmp_path.rglob("*.yaml") if each.stem != "kustomization")
    (exported,) = yaml.safe_load(patch.read_text())["spec"]["template"]["spec"]["containers"]
    requests = {key: parse_quantity(v) for key, v in exported["resources"]["requests"].items()}
    reported = [workload["containers"][0][unit]["new"] for unit in ("cores", "gib")]
    assert reported == pytest.approx([Capacity.of(requests).cores, Capacity.of(requests).gib])


def test_the_scheduler_binds_the_sized_pods_on_the_nodes_that_are_kept(plane, figures):
    """This and the test before it change the cluster, so they come last."""
    kept = [each for each in NODES if each["metadata"]["name"] in figures["nodes"]["kept"]]
    sized = []
    for name, manifest, replicas, use, others in workloads():
        histories = [history(manifest, use, **others)] if use else []
        sized += [(name, admit(manifest, ON, *histories).pod)] * replicas
    Random(2).shuffle(sized)

    assert len(kept) < figures["nodes"]["asWritten"]
    assert schedule(plane.kube, kept, sized) == 0
    assert schedule(plane.kube, kept, as_written()) > 0


@pytest.mark.parametrize("command", ["report", "export", "audit", "savings"])
def test_a_label_that_no_pod_has_is_pointed_out(plane, tmp_path, command):
    paths = {"report": [tmp_path / "report.html"], "export": [tmp_path]}.get(command, [])
    flags = *paths, "-n", "shop", "--kubeconfig", plane.kube.kubeconfig

    assert "has the label taem" in flat(run(command, *flags, "--by=label:taem").output)
    assert "has the label" not in flat(run(command, *flags, "--by=label:team").output)


def test_a_report_on_no_pods_does_not_replace_an_earlier_one(plane, podfit, tmp_path):
    said = podfit("report", path := tmp_path / "report.html", "-n", "empty")
    podfit("report", path, "-n", "shop")
    earlier = path.read_bytes()

    result = run("report", path, "-n", "empty", "--kubeconfig", plane.kube.kubeconfig)

    hint = "no running pods in the namespace empty; -n chooses another namespace, and -A all"
    assert (hint in flat(said), hint in flat(result.stderr)) == (True, True)
    assert (result.exit_code, path.read_bytes()) == (2, earlier)
