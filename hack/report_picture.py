"""`make screenshot`: the top of the report on a made-up cluster, as docs/report.png."""

import math
import subprocess
import tempfile
from pathlib import Path
from random import Random

from tests.harness.browser import chromium, opened
from tests.harness.control_plane import ControlPlane
from tests.harness.made_up_cluster import CONTROLLERS, DAY, MadeUpCluster, MadeUpService
from tests.harness.podfit import PODFIT
from tests.harness.tools import ROOT
from tests.support.builders import container

PICTURE = ROOT / "docs/report.png"
NODES = {f"node-{number}": (8, 32) for number in range(20)}
TEAMS = ("checkout", "catalog", "search", "accounts", "analytics")
NAMES = ("api", "web", "worker", "cache", "gateway", "importer")


def service(team, name):
    """It is written with round numbers, and its use follows the time of day."""
    random = Random(f"{team}/{name}")
    cpu, memory = random.choice((500, 1000, 1000, 2000)), random.choice((1024, 2048, 4096))
    busy, full = random.uniform(0.3, 0.9), random.uniform(0.35, 0.8)

    def use(at, _replica):
        load = (0.7 + 0.3 * math.sin(at / DAY * math.tau)) * Random(at // DAY).uniform(0.8, 1)
        return cpu * busy * load, memory * full * (0.8 + 0.2 * load)

    sizes = f"{cpu}m", f"{memory}Mi"
    if name == "cache":
        sizes = [f"{each}/{each}" for each in sizes]
    containers = [(container(name, *sizes), use)]
    hpa = 70 if name == "web" else None
    return MadeUpService(team, name, random.randint(2, 6), containers, hpa_percent=hpa)


def write_report(directory):
    services, page = [service(team, name) for team in TEAMS for name in NAMES], directory / "a.html"
    with (
        ControlPlane(directory, more_controllers=CONTROLLERS) as plane,
        MadeUpCluster(plane.kube, directory, NODES, services) as cluster,
    ):
        kubeconfig = plane.kube.kubeconfig
        plane.kube.kubectl("config", "rename-context", "admin", "made-up-cluster")
        flags = f"--kubeconfig={kubeconfig}", f"--prometheus={cluster.prometheus.url}"
        flags += "-A", "--context=made-up-cluster", "--price=cpu=0.03,memory=0.004,currency=USD"
        subprocess.run([*PODFIT, "report", page, *flags], check=True)
    return page


def main():
    with tempfile.TemporaryDirectory(prefix="podfit-picture-") as directory:
        path = write_report(Path(directory))
        with (
            chromium() as browser,
            opened(browser, path, width=1120, device_scale_factor=1.4) as page,
        ):
            cards = page.locator(".cards").bounding_box()
            top = {"x": 0, "y": 0, "width": 1120, "height": cards["y"] + cards["height"] + 8}
            page.screenshot(path=PICTURE, clip=top)
    print(f"Wrote {PICTURE}, of {PICTURE.stat().st_size // 1000} kB.")


if __name__ == "__main__":
    main()
