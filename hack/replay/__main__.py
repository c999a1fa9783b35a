"""`make replay`: score each rule on each trace, and write the figures and a chart."""

import json
from functools import partial
from pathlib import Path

import click

from hack.replay.lives import Followed, Replaced
from hack.replay.peers import Declared, Krr, Vpa
from hack.replay.podfit import POLL_SECONDS, Podfit, PolledPodfit, polled_peak
from hack.replay.scoring import score_trace, total
from hack.replay.traces import DAY, read_traces
from hack.replay.validation import leave_workflows_out

RULES = {
    "declared": Declared,
    "vpa": Vpa,
    "krr": Krr,
    "podfit": Podfit,
    "podfit-high": partial(Podfit, caution="high"),
}
# Services are also scored with pods that outlive a day.
_WEEKLY = partial(Replaced, 7 * DAY)
LONGER_LIVES = {
    "vpa-weekly": (Vpa, _WEEKLY),
    "krr-weekly": (Krr, _WEEKLY),
    "podfit-weekly": (Podfit, _WEEKLY),
    "podfit-following": (Podfit, Followed),
}
_COLUMNS = (
    "unused GiB-h",
    "% under-sized",
    "unused core-h",
    "short core-h",
    "% time above",
    "resizes a day",
)


@click.command()
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=Path, default="build", help="Where replay.json and replay.svg go.")
@click.option("--validate", is_flag=True, help="Also choose margins with each workflow left out.")
@click.option("--chart/--no-chart", default=True, help="The chart needs matplotlib.")
def main(directory, out, validate, chart):
    """Replay the runs-*, samples-* and series-* files in DIRECTORY."""
    results, batch = {}, []
    for trace in read_traces(directory):
        entrants = {name: (rule, Replaced) for name, rule in RULES.items()}
        results[trace.name] = {
            name: total(score_trace(rule, trace, life).values()).as_json()
            for name, (rule, life) in (entrants | (LONGER_LIVES if trace.service else {})).items()
        }
        _print_trace(trace.name, results[trace.name])
        if trace.name.startswith("samples"):
            _print_polling(trace)
        if not trace.service:
            batch.append(trace)
    if not results:
        raise click.UsageError(f"{directory} has no runs-*, samples-* or series-*.csv.gz file")
    own, vpa = (
        sum(results[trace.name][rule]["unusedGibHours"] or 0 for trace in batch)
        for rule in ("podfit", "vpa")
    )
    if vpa:
        print(f"\nOver all runs, podfit leaves {own / vpa:.2f} x the unused memory of VPA.")
    if validate:
        _print_validation(batch)
    out.mkdir(parents=True, exist_ok=True)
    (out / "replay.json").write_text(json.dumps(results, indent=2) + "\n")
    if chart:
        from hack.replay.chart import draw

        draw(results, out / "replay.svg")
    print(f"\nThe results are in {out}.")


def _print_trace(name, rules):
    print(f"\n{name:<20}" + "".join(f"{column:>15}" for column in _COLUMNS))
    for rule, figures in rules.items():
        cells = ("-" if value is None else f"{value:,.2f}" for value in figures.values())
        print(f"  {rule:<18}" + "".join(f"{cell:>15}" for cell in cells))


def _print_polling(trace):
    runs = [run for periods in trace.workloads.values() for run in periods]
    peaks = [(polled_peak(run), max(run.memory)) for run in runs]
    missed = sum(seen is None for seen, _ in peaks) / len(runs)
    low = sum(seen is not None and seen < 0.9 * peak for seen, peak in peaks) / len(runs)
    polled = total(score_trace(partial(PolledPodfit, cpu=False), trace).values()).as_json()
    print(
        f"  Polling every {POLL_SECONDS} s cannot use {missed:.0%} of the runs, "
        f"and puts the peak of another {low:.0%} over 10% too low.\n"
        f"  podfit then leaves {polled['unusedGibHours']:,.2f} GiB-hours unused, "
        f"with {polled['underSizedPercent']:.2f}% under-sized."
    )


def _print_validation(traces):
    print(
        f"\n{'left out':<12}{'unused / VPA':>14}{'under-sized':>13}{'VPA':>6}  chosen by the rest"
    )
    rows = list(leave_workflows_out(traces))
    together = "all", "", *(total(row[column] for row in rows) for column in (2, 3))
    for workflow, tuning, own, vpa in (*rows, together):
        ratio = own.unused_gib_hours / (vpa.unused_gib_hours or 1)
        print(f"{workflow:<12}{ratio:>14.2f}{own.under_sized:>13}{vpa.under_sized:>6}  {tuning}")


if __name__ == "__main__":
    main()
