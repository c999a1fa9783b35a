"""Runs the demo. With --keep, the cluster stays up until Ctrl-C."""

import argparse
import contextlib
import shlex
import signal
import sys
import tempfile
import threading
from pathlib import Path

from tests.harness.tools import tool
from webhook.cli.terminal import say


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave the cluster running")
    parser.add_argument("--report", default="demo-report.html", help="where to write the report")
    options = parser.parse_args()
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit(1))
    say("Starting a Kubernetes control plane and a Prometheus on loopback...")
    # The first run downloads these, while Python is busy with the imports below.
    programs = ["etcd", "kube-apiserver", "kubectl", "prometheus", "helm"]
    threading.Thread(target=lambda: [tool(each) for each in programs], daemon=True).start()
    from hack.demo.cluster import DemoCluster
    from hack.demo.story import tell

    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="podfit-demo-") as scratch,
        DemoCluster(Path(scratch)) as cluster,
    ):
        tell(cluster, options.report)
        say()
        if options.keep:
            invite(cluster)
            signal.pause()
        else:
            say("To follow docs/tutorial.md in this cluster: make demo KEEP=1")


def invite(cluster):
    say("The cluster runs until you press Ctrl-C. In another terminal, paste this:", "strong")
    for name, value in cluster.variables.items():
        say(f"export {name}={shlex.quote(value)}", indent=2, wrap=False)
    say(f'export PATH={shlex.quote(cluster.folders)}:"$PATH"', indent=2, wrap=False)
    say(
        "Then follow docs/tutorial.md. Pods that you add have no measured use. podfit runs outside "
        "the cluster, so new Helm values do not reach it."
    )


if __name__ == "__main__":
    main()
