"""Writing an export beside, and over, the user's own files."""

import re
from unittest.mock import Mock

import pytest

from policies.core.model.resources import Field
from policies.core.model.workload import Workload
from policies.right_size.sizing import UNMEASURED
from tests.support.commands import flat, run
from webhook.accounting.report import Group
from webhook.cli.surveying import SurveyOptions
from webhook.export.plan import ExportedRequest, ExportedWorkload
from webhook.export.write import write_export
from webhook.runtime.errors import UserError


def workload(name="web", cpu=200, kind="Deployment"):
    request = ExportedRequest(Field("app", "requests", "cpu"), 1000, cpu, 100, 8, True, "idle")
    return ExportedWorkload("shop", Workload(kind, name), [request], {"containers": ["app"]}, "1")


def write(root, *workloads, groups=("shop",)):
    return write_export(root, {Group(each): workloads for each in groups}, "Prometheus")


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_the_users_additions_outlive_a_later_export(tmp_path):
    write(tmp_path, workload(), workload("api"))
    patch, summary = tmp_path / "shop/deployment-web.yaml", tmp_path / "shop/summary.md"
    edited = "# Agreed on Monday.\n" + patch.read_text() + "  replicas: 7\n"
    patch.write_text(edited, encoding="utf-8-sig", newline="\r\n")
    summary.write_text(f"Above.\n{summary.read_text()}Below.\n")

    write(tmp_path, workload(cpu=300))

    assert patch.read_text() == edited.replace("200m", "300m")
    above, *middle, below = summary.read_text().splitlines()
    assert (above, below) == ("Above.", "Below.")
    assert [line.split(" | ")[4] for line in middle if "| app |" in line] == ["300m"]
    listed = (tmp_path / "shop/kustomization.yaml").read_text()
    assert listed.count("deployment-web.yaml") == listed.count("deployment-api.yaml") == 1


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("kustomization.yaml", lambda _: "resources: [mine.yaml]", "not written by podfit"),
        ("kustomization.yml", lambda _: "resources: [mine.yaml]", "not written by podfit"),
        ("deployment-web.yaml", lambda text: text.replace("200m", "200m # ok"), "comments"),
        ("deployment-web.yaml", lambda text: text.replace("name: app", "nom: app"), "shape"),
        ("deployment-web.yaml", lambda text: text + "---\nkind: Service\n", "shape"),
    ],
)
def test_a_file_that_would_lose_something_stops_the_whole_export(tmp_path, name, change, cause):
    write(tmp_path, workload())
    path = tmp_path / "shop" / name
    path.write_text(change(path.read_text() if path.exists() else ""))
    before = files(tmp_path)

    with pytest.raises(UserError, match=f"{name} .*{cause}"):
        write(tmp_path, workload(cpu=300), groups=("other", "shop"))

    assert files(tmp_path) == before


@pytest.mark.parametrize("cpu", [100, 1000], ids=["a cut", "a cut taken back"])
def test_a_namesake_from_another_cluster_does_not_replace_a_patchs_sizes(tmp_path, cpu):
    write(tmp_path, workload())
    patch, before = tmp_path / "shop/deployment-web.yaml", files(tmp_path)
    namesake = workload(cpu=cpu)._replace(uid="2")

    with pytest.raises(UserError, match=r"another UID.* delete the file's line '# Measured on"):
        write(tmp_path, namesake)
    assert files(tmp_path) == before

    patch.write_text(re.sub("# Measured on .*\n", "", patch.read_text()))
    write(tmp_path, namesake)
    assert "# Measured on the Deployment with the UID 2, in shop." in patch.read_text()
    assert "200m" not in patch.read_text()


def test_namesakes_from_another_cluster_do_not_take_back_a_patchs_cut(tmp_path):
    write(tmp_path, workload())
    before = files(tmp_path)

    with pytest.raises(UserError, match="another UID"):
        write(tmp_path, in_namespace("prod", cpu=1000), in_namespace("test", cpu=1000))

    assert files(tmp_path) == before


def test_any_name_gets_a_folder_of_its_own_inside_the_directory(tmp_path):
    names = "..", "../up", "a/b", "a-b", "Shop", "shop", "(none)", "x" * 300

    folders = write(tmp_path / "out", workload("w" * 253), groups=names)

    assert {each.resolve().parent for each in folders} == {tmp_path / "out"}
    assert len({each.name.lower() for each in folders}) == len(names)


@pytest.mark.parametrize(("live", "left"), [(1000, 'cpu: "1"'), (200, "cpu: 200m")])
def test_only_a_cut_that_was_never_applied_is_taken_back(tmp_path, live, left):
    write(tmp_path, workload())
    (request,) = workload().requests

    written = write(tmp_path, workload()._replace(requests=[request._replace(old=live, new=live)]))

    assert left in (tmp_path / "shop/deployment-web.yaml").read_text()
    assert bool(written) == (live == 1000)
    summary = (tmp_path / "shop/summary.md").read_text()
    assert "the requests of 1 workload" in summary
    assert ("no longer hold, in Deployment shop/web." in summary) == (live == 1000)


def in_namespace(namespace, name="web", cpu=200):
    return workload(name, cpu)._replace(namespace=namespace)


def patches(root):
    return sorted(str(each.relative_to(root)) for each in root.rglob("deployment-*"))


def test_a_teams_patch_does_not_reach_another_teams_namesake(tmp_path):
    groups = {
        Group("a"): [in_namespace("one"), in_namespace("two", "api")],
        Group("b"): [in_namespace("two", cpu=900)],
    }

    write_export(tmp_path, groups, "Prometheus")

    assert patches(tmp_path) == [
        *("a/deployment-api.yaml", "a/one/deployment-web.yaml", "b/deployment-web.yaml")
    ]


def test_a_patch_stays_apart_while_its_namesake_has_no_pod(tmp_path):
    write(tmp_path, in_namespace("prod", cpu=1000), in_namespace("test"))

    write(tmp_path, in_namespace("test", cpu=100))

    assert patches(tmp_path) == ["shop/test/deployment-web.yaml"]


def test_an_earlier_cut_is_taken_back_from_a_namesake_that_needs_more(tmp_path):
    write(tmp_path, in_namespace("test"))

    write(tmp_path, in_namespace("prod", cpu=1000), in_namespace("test"))

    assert 'cpu: "1"' in (tmp_path / "shop/deployment-web.yaml").read_text()
    assert "cpu: 200m" in (tmp_path / "shop/test/deployment-web.yaml").read_text()


@pytest.mark.parametrize("name", ["123", "1e3", "true", "on", "null", "0o7"])
def test_a_name_that_looks_like_a_value_stays_text(tmp_path, name):
    write(tmp_path, workload(name))

    for file in ("kustomization.yaml", f"deployment-{name}.yaml"):
        assert re.search(f"name: [\"']{name}[\"']", (tmp_path / "shop" / file).read_text())


@pytest.mark.parametrize(
    ("old", "why", "cause"),
    [
        (1000, UNMEASURED, "Not measured for long enough"),
        (None, UNMEASURED, "Not measured for long enough"),
        (1000, "the pod would no longer be Guaranteed", "Guaranteed pods"),
    ],
)
def test_a_held_back_request_does_not_pass_for_right(tmp_path, monkeypatch, old, why, cause):
    fits = workload("fits", cpu=1000)
    held = workload("held")._replace(
        requests=[fits.requests[0]._replace(old=old, new=old, why=why)]
    )
    turned_off = workload("off")._replace(requests=[fits.requests[0]._replace(why="")])
    groups = {Group("a"): [fits, held, turned_off]}
    survey = Mock(warnings=list, usage=Mock(sources=lambda: "Prometheus"))
    monkeypatch.setattr(SurveyOptions, "start", lambda *_: survey)
    monkeypatch.setattr("webhook.cli.export.run.plan_export", lambda *_: groups)

    said = flat(run("export", tmp_path).stdout)

    assert f"nothing was written. Held back: {cause}." in said
    assert said.endswith("shop: held")


def test_each_component_is_counted_apart(tmp_path):
    written = write(tmp_path, workload("api"), in_namespace("prod"), in_namespace("test"))

    assert written == {tmp_path / each: 1 for each in ("shop", "shop/prod", "shop/test")}
