"""A study's pictures, as matplotlib figures that need no display."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from lodmesh.clustering import cluster
from lodmesh.studies.plan import EVERY_SAMPLE
from lodmesh.studies.results import Study
from lodmesh.studies.trials import Trial

_MOST_PANELS = 4  # sizes that are drawn of one method
_MOST_EDGES = 5000  # triangles; more would draw a black sheet


def figures(study: Study, function: str) -> Iterator[tuple[str, Figure]]:
    """A function's pictures, with their names."""
    trials = [trial for trial in study.examples if trial.row.function == function]
    by_method = {
        method: _spread([trial for trial in trials if trial.row.method == method])
        for method in study.orders[function]
    }
    for method, shown in by_method.items():
        if method != EVERY_SAMPLE:
            yield f"{function}-meshes-{method}", _surfaces(study, shown + by_method[EVERY_SAMPLE])
    yield f"{function}-convergence", _convergence(study, function)
    yield f"{function}-errors", _error_maps(study, list(by_method.values()))


def voronoi_cells() -> Figure:
    points = np.random.default_rng(0).random((192, 2))
    clustering = cluster(points, 33, method="schreiber", tolerance=0)
    figure = Figure(figsize=(10, 5.3), layout="constrained")
    for axes, count in zip(figure.subplots(1, 2), (12, 33), strict=True):
        level = clustering.at(count)
        cells = level.voronoi(bounds=[[0, 0], [1, 1]])
        axes.add_collection(PolyCollection(cells, facecolors="none", edgecolors="0.2"))
        axes.scatter(*points.T, s=9)
        axes.scatter(*level.centers.T, marker="+", s=70, color="crimson")
        axes.set(title=f"192 points in {count} Voronoi cells", aspect=1, xlim=(0, 1), ylim=(0, 1))
    return figure


def _spread(trials: list[Trial]) -> list[Trial]:
    picks = np.linspace(0, len(trials) - 1, min(len(trials), _MOST_PANELS))
    return [trials[round(pick)] for pick in picks]


def _heading(study: Study, function: str) -> str:
    plan = study.plan
    where = f" on the slice z = {plan.grid // 2 / (plan.grid - 1):.3g}" * (plan.dimensions == 3)
    return f"{function}{where}, seed {plan.seeds[0]}"


def _surfaces(study: Study, trials: list[Trial]) -> Figure:
    """A panel for each mesh, and one for the function."""
    figure, truth = Figure(figsize=(13, 8.6)), trials[0].truth
    figure.subplots_adjust(0, 0.04, 0.98, 0.91, 0, 0.22)
    figure.suptitle(f"{trials[0].row.method}: {_heading(study, trials[0].row.function)}")
    low, high = np.nanmin(truth), np.nanmax(truth) + 1e-9
    style = {"cmap": "viridis", "vmin": low, "vmax": high, "edgecolor": "0.1"}
    x, y = np.indices(truth.shape) / (len(truth) - 1)

    def panel(index: int, title: str) -> Any:
        axes: Any = figure.add_subplot(2, 3, index, projection="3d", elev=30, azim=35)
        axes.set(title=title, xlabel="x", ylabel="y", xlim=(0, 1), ylim=(0, 1), zlim=(low, high))
        return axes

    for index, (row, mesh, _, errors) in enumerate(trials, 1):
        count = f"{row.size:,} vertices and the corners"
        if row.method == EVERY_SAMPLE:
            count = f"all {row.vertices:,} samples"
        axes = panel(index, f"{count}: RMS {row.rms_error:.3g}")
        if mesh.kind == "terrain":
            width = 0.25 * (row.cells < _MOST_EDGES)
            axes.plot_trisurf(*mesh.vertices.T, triangles=mesh.faces, linewidth=width, **style)
        else:
            axes.plot_surface(x, y, truth + errors, linewidth=0.1, **style)
    panel(len(trials) + 1, "the function").plot_surface(x, y, truth, linewidth=0.1, **style)
    return figure


def _convergence(study: Study, function: str) -> Figure:
    figure = Figure(figsize=(13, 5.5), layout="constrained")
    figure.suptitle(f"{function}: medians over the seeds")
    panels = {"rms_error": "RMS error", "mean_error": "mean error", "max_error": "maximum error"}
    ticks = [size + study.plan.corners for size in sorted({row.size for row in study.rows})]
    for axes, (column, title) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        for method in study.orders[function]:
            order = study.order(function, method, column)
            vertices = study.medians(function, method, "vertices")
            errors = np.maximum(study.medians(function, method, column), 1e-17)
            label = method if order is None else f"{method}: order {order:.2f}"
            (dots,) = axes.loglog(vertices, errors, "o", label=label)
            if order is not None:
                scale = np.exp(np.log(errors * vertices**order).mean())
                axes.plot(vertices, scale / vertices**order, color=dots.get_color(), linewidth=1)
        axes.set(xlabel="vertices", title=title)
        axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.grid(which="both", color="0.92")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=2, fontsize="small")
    return figure


def _error_maps(study: Study, rows: list[list[Trial]]) -> Figure:
    """One colour scale for all, logarithmic so that it serves the coarse and the fine."""
    columns = max(map(len, rows))
    figure = Figure(figsize=(2.6 * columns + 2, 2.6 * len(rows) + 0.5), layout="constrained")
    figure.suptitle(_heading(study, rows[0][0].row.function))
    limit = max(1e-9, *(trial.row.max_error for trials in rows for trial in trials))
    style = {"cmap": "RdBu_r", "norm": SymLogNorm(limit / 30, vmin=-limit, vmax=limit)}
    grid, half = figure.subplots(len(rows), columns, squeeze=False), 0.5 / (study.plan.grid - 1)
    for line, column in product(range(len(rows)), range(columns)):
        axes = grid[line, column]
        if column >= len(rows[line]):
            axes.set_axis_off()
            continue
        row, mesh, _, errors = rows[line][column]
        image = axes.imshow(errors.T, origin="lower", extent=(-half, 1 + half) * 2, **style)
        if mesh.kind == "terrain" and row.cells < _MOST_EDGES:
            axes.triplot(*mesh.vertices.T[:2], mesh.faces, color="0.2", linewidth=0.2)
        axes.set(xticks=[], yticks=[], xlim=(0, 1), ylim=(0, 1), facecolor="0.8")
        axes.set_title(f"{row.method}, {row.vertices:,} vertices", fontsize="medium")
    figure.colorbar(image, ax=grid, shrink=0.6, aspect=40, label="mesh minus function")
    return figure
