"""How well each point sits in its cluster (Rousseeuw, 1987)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lodmesh import progress
from lodmesh.arrays import Array, Floats, Longs
from lodmesh.clustering.distances import Distances, Metric
from lodmesh.errors import InputError
from lodmesh.threads import run_all

_BANDS_PER_REPORT = 64


@dataclass(frozen=True, eq=False)
class SilhouetteReport:
    labels: Array
    widths: Floats  # from -1 to 1; 0 for a point that is alone in its cluster
    neighbors: Array  # for each point, the label of the nearest other cluster
    clusters: Array  # the distinct labels, sorted
    means: Floats  # the mean width of each of `clusters`


def silhouette(points: ArrayLike, labels: ArrayLike, metric: Metric = "euclidean") -> Floats:
    """One width a point: (b - a) / max(a, b).

    a is its mean distance to the rest of its cluster, and b that to the nearest other cluster.
    """
    return silhouette_report(points, labels, metric).widths


def silhouette_report(
    points: ArrayLike, labels: ArrayLike, metric: Metric = "euclidean"
) -> SilhouetteReport:
    """The widths, with each point's neighbouring cluster and each cluster's mean."""
    distances, labels = Distances(points, metric), np.asarray(labels)
    if labels.shape != (len(distances),):
        raise InputError(f"labels must have the shape ({len(distances)},), not {labels.shape}")
    if (labels != labels).any():
        raise InputError("labels must not be NaN")
    clusters, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(clusters) < 2:
        raise InputError("a silhouette needs at least two clusters")
    order, starts = codes.argsort(kind="stable"), sizes.cumsum() - sizes

    def measure(band: Longs) -> tuple[Floats, Longs]:
        sums = np.add.reduceat(distances.between(band, order), starts, axis=1)
        own, others = (np.arange(len(band)), codes[band]), sizes[codes[band]] - 1
        inside, means = sums[own] / np.maximum(others, 1), sums / sizes
        means[own] = np.inf
        outside = means.min(axis=1)
        widths = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)
        return np.where(others, widths, 0.0), means.argmin(axis=1)

    bands, results = distances.bands(np.arange(len(codes)), len(codes)), []
    for first in range(0, len(bands), _BANDS_PER_REPORT):
        progress.report("Measuring silhouettes", first / len(bands))
        results += run_all(measure, bands[first : first + _BANDS_PER_REPORT])
    widths, neighbors = map(np.concatenate, zip(*results, strict=True))
    means = np.bincount(codes, widths) / sizes
    return SilhouetteReport(labels, widths, clusters[neighbors], clusters, means)
