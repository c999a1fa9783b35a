"""The chart in docs/design/benchmarks.md."""

from matplotlib import rc_context
from matplotlib.figure import Figure

from hack.bench.admission import SMALL, TEKTON
from hack.bench.contenders import CEL, KOPF, NULL, PODFIT

_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "podfit", "font.family": "sans-serif"}
_SHOWN = (NULL, PODFIT, CEL, KOPF)


def draw(table, path):
    colours = ["#326ce5" if name == PODFIT else "#b0b7c3" for name in _SHOWN]
    with rc_context(_STYLE):
        figure = Figure(figsize=(10, 2), layout="constrained")
        for axes, column in zip(figure.subplots(1, 2), (SMALL, TEKTON), strict=True):
            values = [table.rows[name][column] for name in _SHOWN]
            axes.bar_label(axes.barh(_SHOWN, values, color=colours, height=0.6), fmt=" %.1f ms")
            axes.set_title(f"Added to a pod of {column}", loc="left", fontsize=10)
            axes.set_xticks([])
            axes.margins(x=0.2)
            axes.invert_yaxis()
            axes.tick_params(length=0)
            axes.spines[["top", "right", "bottom"]].set_visible(False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
