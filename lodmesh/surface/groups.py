"""Indices grouped by key, by counting sort."""

from typing import NamedTuple

import numpy as np

from lodmesh.arrays import Ints
from lodmesh.jit import inline, kernel


class Groups(NamedTuple):
    """members[starts[key] : starts[key + 1]] are the indices that have `key`."""

    starts: Ints
    members: Ints


def grouped(keys: Ints, count: int) -> Groups:
    groups = Groups(np.zeros(count + 2, np.int32), np.empty(len(keys), np.int32))
    _group(keys, groups)
    return groups


@kernel
def _group(keys: Ints, groups: Groups) -> None:
    starts, members = groups
    for key in keys:
        starts[key + 2] += 1
    for key in range(2, len(starts)):
        starts[key] += starts[key - 1]
    for index in range(len(keys)):
        members[starts[keys[index] + 1]] = index
        starts[keys[index] + 1] += 1


@inline
def places(groups: Groups, key: int) -> range:
    """Where in `members` the indices with that key are."""
    return range(groups.starts[key], groups.starts[key + 1])
