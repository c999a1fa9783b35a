"""`make services`: report what right-size gives back, and exit with 1 if a target is missed."""

import contextlib
import shlex
import signal
import sys
import tempfile
import time
from pathlib import Path

import click

from hack.services import judging
from hack.services.described import read_described
from hack.services.sizing import learned, sizes_of
from policies import CPU, MEMORY
from tests.harness.control_plane import ControlPlane
from tests.harness.made_up_cluster import CONTROLLERS, MadeUpCluster
from tests.harness.tools import tool

# Millicores in a core, and MiB in a GiB.
_PER_UNIT = {CPU: 1000, MEMORY: 1024}


@click.command()
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seed", default=7, show_default=True, help="It is passed to services.py.")
@click.option("--keep", is_flag=True, help="Leave the cluster running until Ctrl-C.")
@click.option("--each", is_flag=True, help="Also print each container's size and its reason.")
def main(directory, seed, keep, each):
    """Size the cluster that DIRECTORY/services.py describes."""
    if not (path := directory / "services.py").is_file():
        raise click.UsageError(f"{directory} has no services.py")
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit(1))
    nodes, services = read_described(path, now := time.time(), seed)
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="podfit-services-")))
        click.echo(f"Loading {len(services)} services and their past, with seed {seed}...")
        plane = stack.enter_context(ControlPlane(scratch, more_controllers=CONTROLLERS))
        cluster = stack.enter_context(MadeUpCluster(plane.kube, scratch, nodes, services, now=now))
        click.echo(f"That took {time.time() - now:.0f} s. Waiting for podfit to read the past...")
        stack.enter_context(learned(plane, cluster))
        sized = [(service, sizes_of(cluster, service)) for service in services]
        if each:
            _print_each(sized)
        met = _print_savings([size for _, sizes in sized for size in sizes]), _print_safety(sized)
        click.echo("\nEvery target is met." if all(met) else "\nA target is missed.")
        if keep:
            _stay(cluster)
    sys.exit(0 if all(met) else 1)


def _print_each(sized):
    for service, sizes in sized:
        for size in {each[:5]: each for each in sizes}.values():
            name = f"{service.namespace}/{service.name} {size.container} {size.resource}"
            click.echo(f"{name}: {size.written:g} to {size.request:g}, {size.why}")


def _print_savings(sizes):
    def row(name, cells):
        click.echo(f"{name:<50}" + "".join(f"{cell:>10}" for cell in cells))

    def amounts(name, of):
        row(name, (f"{of(resource) / unit:.1f}" for resource, unit in _PER_UNIT.items()))

    shares = {each: judging.given_back(sizes, each) for each in _PER_UNIT}
    held = {each: judging.held_by_cause(sizes, each) for each in _PER_UNIT}
    click.echo()
    row("", ("cores", "GiB"))
    amounts("Written", lambda name: sum(s.written for s in sizes if s.resource == name))
    amounts("Sized", lambda name: held[name].total())
    for cause in sorted({*held[CPU], *held[MEMORY]}, key=lambda each: -held[CPU][each]):
        amounts(f"  {cause}", lambda name, cause=cause: held[name][cause])
    row("Given back", (f"{share:.1%}" for share in shares.values()))
    row("Target", (f"{judging.TARGETS[each]:.0%}" for each in shares))
    return all(share >= judging.TARGETS[each] for each, share in shares.items())


def _print_safety(sized):
    def names(check):
        return [f"{each.namespace}/{each.name}" for each, sizes in sized if check(each, sizes)]

    failed = {title: names(check) for title, check in judging.SAFETY_CHECKS.items()}
    click.echo("\nServices with")
    for title, found in failed.items():
        click.echo(f"  {title}: {', '.join(found) or 'none'}")
    small = ", ".join(names(judging.stays_too_small)) or "none"
    click.echo(f"Written too small, and not raised to fit: {small}")
    return not any(failed.values())


def _stay(cluster):
    folders = ":".join(str(Path(each).parent) for each in (tool("kubectl"), sys.executable))
    click.echo(
        "\nThe cluster runs until you press Ctrl-C. Its pods still have their written requests.\n"
        f"  export KUBECONFIG={shlex.quote(cluster.kube.kubeconfig)}\n"
        f'  export PATH={shlex.quote(folders)}:"$PATH"\n'
        f"  podfit audit -A --prometheus {cluster.prometheus.url}"
    )
    with contextlib.suppress(KeyboardInterrupt):
        signal.pause()


if __name__ == "__main__":
    main()
