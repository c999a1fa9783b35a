"""Measure podfit against its targets. Needs Linux, and a machine with nothing else to do."""

import os
import re
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor

import click

from hack.bench import admission, chart
from hack.bench.parts import LONG_PARTS, USUAL_PARTS, measure
from tests.harness.tools import ROOT

_PAGE = ROOT / "docs/design/benchmarks.md"


@click.command(help=__doc__, epilog=f"These run only when named: {', '.join(LONG_PARTS)}.")
@click.argument("parts", nargs=-1, type=click.Choice(USUAL_PARTS + LONG_PARTS))
@click.option("--quick", is_flag=True, help="Do about a tenth of the work, to try a part out.")
@click.option("--update-docs", is_flag=True, help="Rewrite the table and chart of `admission`.")
def main(parts, quick, update_docs):
    if quick and update_docs:
        raise click.UsageError("the figures of --quick are too rough for --update-docs")
    if update_docs and parts and "admission" not in parts:
        raise click.UsageError("--update-docs needs the part admission, whose table the docs hold")
    # Every contender runs with the allocator of podfit's image.
    os.environ.update(re.findall(r"ENV (GLIBC_TUNABLES)=(.+)", (ROOT / "Dockerfile").read_text()))
    missed = []
    for part in parts or USUAL_PARTS:
        started = time.monotonic()
        # A new process for each part, so that none inherits the heap of another.
        with ProcessPoolExecutor(1) as process:
            measured = process.submit(measure, part, 0.1 if quick else 1)
        print(f"{part} took {time.monotonic() - started:.0f} s.\n", flush=True)
        if error := measured.exception():
            traceback.print_exception(error)
            missed.append(f"{part} failed with {type(error).__name__}")
            continue
        table = measured.result()
        print(table.markdown(), flush=True)
        missed += [f"{table.title}: {name}" for name in table.missed() if not quick]
        if update_docs and table.title == admission.TITLE:
            table.replace_in(_PAGE)
            chart.draw(table, _PAGE.with_suffix(".svg"))
    if missed:
        sys.exit("\n- ".join(["Missed targets:", *missed]))


if __name__ == "__main__":
    main()
