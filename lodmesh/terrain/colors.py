"""Vertex colours for every level."""

from dataclasses import replace

import numpy as np

from lodmesh.record import Record
from lodmesh.samples import Samples

# A vertex takes the mean of its nearest samples among this many for each vertex of its level,
# so a coarse level shows the colour of the ground round a vertex, not of one stone.
SAMPLES_PER_VERTEX, NEAREST = 16, 4


def colored(record: Record, samples: Samples) -> Record:
    from scipy.spatial import KDTree

    assert samples.colors is not None
    track, total = record.vertices, len(samples.colors)
    positions = track.columns["vertices"][:, :2]
    colors = np.empty((len(positions), samples.colors.shape[1]), np.uint8)
    count = record.max_vertices
    drawn = np.random.default_rng(0).choice(total, min(total, SAMPLES_PER_VERTEX * count), False)
    end = len(positions)
    while end:
        coarser = count // 4 - record.min_vertices
        start = track.ends[coarser] if coarser >= 0 else 0
        chosen = drawn[: SAMPLES_PER_VERTEX * count]
        tree = KDTree(samples.points[chosen, :2], balanced_tree=False)
        ranks = list(range(1, min(NEAREST, len(chosen)) + 1))
        distances, nearest = map(np.asarray, tree.query(positions[start:end], ranks, workers=-1))
        # By inverse distance, so that a vertex on a sample has exactly its colour.
        weights = (distances[:, :1] + 1e-100) / (distances + 1e-100)
        mixed = np.einsum("vk,vkc->vc", weights, samples.colors[chosen[nearest]])
        colors[start:end] = np.round(mixed / weights.sum(axis=1, keepdims=True))
        end, count = start, count // 4
    return replace(record, vertices=replace(track, columns=track.columns | {"colors": colors}))
