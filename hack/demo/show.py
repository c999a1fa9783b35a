"""How the demo prints."""

import os
import shlex
import subprocess

from tests.support.builders import record_of, sizes
from webhook.cli.terminal import say, table


def scene(title, text):
    say()
    say(title, "strong")
    say(text)
    say()


def command(cluster, *words):
    """Print a command and run it, as a user would."""
    say(f"$ {shlex.join(words)}", "faint", wrap=False)
    path = {"PATH": os.pathsep.join((cluster.folders, os.environ["PATH"]))}
    subprocess.run(words, env=os.environ | cluster.variables | path, check=True)


def requests(pods):
    """What each pod requests now, and what it was written with if that differs."""

    def row(pod):
        written = {each["field"]: each["from"] for each in _changes(pod)}
        cells = []
        for resource in ("cpu", "memory"):
            now = sizes(pod, resource)[0].partition("/")[0]
            before = written.get(f"requests.{resource}")
            cells.append(f"{before} -> {now}" if before else now)
        restarts = pod["status"]["containerStatuses"][0]["restartCount"]
        return pod["metadata"]["name"], *cells, str(restarts)

    table(("POD", "CPU", "MEMORY", "RESTARTS"), map(row, pods), indent=2, wrapping=0)


def _changes(pod):
    return (record_of(pod) or {}).get("changes", ())


def event(found):
    say("{reason} on {involvedObject[kind]} {involvedObject[name]}:".format_map(found), indent=2)
    say(found["message"], "good" if found["type"] == "Normal" else "warning", indent=4)
