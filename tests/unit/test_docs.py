import re
import subprocess
from pathlib import Path

import pytest
import yaml

from hack import policy_reference
from tests.harness.tools import ROOT
from webhook.export.summary import SUMMARY

MARKDOWN_LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)")
# Outside Markdown, a page is named by its path from the root of the repository.
NAMED_PAGE = re.compile(r"(?<![\w/.-])((?:[\w-]+/)*[\w-]+\.md|docs/[\w/.-]*\w)(?:#([\w-]+))?")


def test_the_policy_reference_is_current():
    assert policy_reference.PAGE.read_text() == policy_reference.render(), "run `make docs`"


def sections(page):
    """The text under each heading, by the anchor that GitHub gives the heading."""
    text = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    _, *parts = re.split(r"^#+ (.*)", text, flags=re.MULTILINE)
    anchors = [re.sub(r"[^-\w ]", "", heading.lower()).replace(" ", "-") for heading in parts[::2]]
    return dict(zip(anchors, parts[1::2], strict=True))


def links(file):
    """The target and anchor of each link to the docs in a file of any kind."""
    text = file.read_text(errors="replace")
    if file.suffix == ".md":
        for path, anchor in MARKDOWN_LINK.findall(text):
            yield file.parent / path if path else file, anchor
    # Markdown links in source files go into the policy reference, and are checked there.
    for path, anchor in NAMED_PAGE.findall(re.sub(r"\]\([^)\s]*\)", "", text)):
        # This one is no page, but a file that `podfit export` writes.
        if Path(path).name != SUMMARY:
            yield ROOT / path, anchor


def broken_links(file):
    return [
        f"{target}#{anchor}"
        for target, anchor in links(file)
        if not target.exists() or (anchor and anchor not in sections(target))
    ]


def test_every_link_to_the_docs_leads_somewhere():
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")
    # This file has broken links on purpose.
    files = [name for name in tracked if (ROOT / name).is_file() and ROOT / name != Path(__file__)]

    assert "charts/podfit/templates/NOTES.txt" in files
    assert {name: broken for name in files if (broken := broken_links(ROOT / name))} == {}


@pytest.mark.parametrize(
    ("name", "text", "broken"),
    [
        ("page.md", "# Title\n[here](#title), [away](https://example.com/a.md)", 0),
        ("page.md", "```sh\n# Comment\n```\n[a](#comment), [b](gone.md)", 2),
        ("NOTES.txt", "See docs/guide/install.md#upgrade.", 0),
        ("NOTES.txt", "See docs/install.md, or docs/guide/install.md#gone.", 2),
        ("module.py", '"""See install.md."""', 1),
    ],
)
def test_a_broken_link_is_noticed(tmp_path, name, text, broken):
    (tmp_path / name).write_text(text)

    assert len(broken_links(tmp_path / name)) == broken


@pytest.mark.parametrize("name", ["alerts.yaml", "controller-alerts.yaml"])
def test_each_alert_points_to_the_section_that_explains_it(name):
    (group,) = yaml.safe_load((ROOT / "charts/podfit/files" / name).read_text())["groups"]

    for rule in group["rules"]:
        ((path, anchor),) = NAMED_PAGE.findall(rule["annotations"]["description"])
        assert f"`{rule['alert']}`" in sections(ROOT / path)[anchor]
