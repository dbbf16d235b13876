"""Reads a tile set back with other people's code, and checks what it promises."""

import json
import struct
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import numpy as np
import pyvista
from matplotlib.tri import LinearTriInterpolator, Triangulation
from pyproj import Transformer
from scipy.spatial import KDTree


@dataclass
class Tile:
    level: int
    column: int
    row: int
    entry: dict
    children: list
    points: np.ndarray  # z up, in the root's space
    faces: np.ndarray
    attributes: dict
    skirt: tuple | None  # points and faces

    @property
    def error(self):
        return self.entry["geometricError"]

    @property
    def box(self):
        box = np.reshape(self.entry["boundingVolume"]["box"], (4, 3))
        return box[0] - box[1:].diagonal(), box[0] + box[1:].diagonal()

    def family(self):
        return [self, *(tile for child in self.children for tile in child.family())]

    def leaves(self):
        return [tile for tile in self.family() if not tile.children]

    @cached_property
    def rim(self):
        edges = np.sort(self.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1)
        edges, counts = np.unique(edges, axis=0, return_counts=True)
        assert counts.max() <= 2
        return np.unique(edges[counts == 1])

    @cached_property
    def square(self):
        return (np.array([self.column, self.row]) + np.array([[0], [1]])) / 2**self.level


def primitives(path):
    """The positions, faces and attributes of each primitive of a GLB."""
    data = path.read_bytes()
    size = struct.unpack_from("<I", data, 12)[0]
    gltf = json.loads(data[20 : 20 + size])

    def array(number):
        accessor = gltf["accessors"][number]
        kind = {5123: "<u2", 5125: "<u4", 5126: "<f4"}[accessor["componentType"]]
        width = 1 if accessor["type"] == "SCALAR" else int(accessor["type"][-1])
        start = 28 + size + gltf["bufferViews"][accessor["bufferView"]]["byteOffset"]
        return np.frombuffer(data, kind, accessor["count"] * width, start).reshape(-1, width)

    for primitive in gltf["meshes"][0]["primitives"]:
        attributes = {name: array(number) for name, number in primitive["attributes"].items()}
        x, y, z = (attributes["POSITION"].astype(float) + gltf["nodes"][0]["translation"]).T
        faces = array(primitive["indices"]).reshape(-1, 3).astype(int)
        yield np.column_stack([x, -z, y]), faces, attributes


@cache
def moved(source, target):
    return Transformer.from_crs(source, target, always_xy=True).transform


class TileSet:
    def __init__(self, folder):
        self.folder = folder
        self.manifest = json.loads((folder / "manifest.json").read_text())
        self.root = self._load(json.loads((folder / "tileset.json").read_text())["root"])
        self.tiles, self.leaves = self.root.family(), self.root.leaves()
        matrix = self.root.entry.get("transform")
        self.matrix = None if matrix is None else np.reshape(matrix, (4, 4)).T
        self.rounding = 2e-7 * np.ptp(self.root.box, axis=0).max()

    def contents(self):
        files = [self.folder / "tileset.json", *(self.folder / "tiles").iterdir()]
        return {file.name: file.read_bytes() for file in files}

    def _load(self, entry):
        path = self.folder / entry["content"]["uri"]
        surface, *skirts = primitives(path)
        children = [self._load(child) for child in entry.get("children", [])]
        place = map(int, path.stem.split("_"))
        return Tile(*place, entry, children, *surface, skirts[0][:2] if skirts else None)

    def to_world(self, points, crs=None, metres_high=1.0):
        if self.matrix is None:
            return (points - self.manifest["origin"]) * self.manifest["scale"]
        degrees = moved(crs or self.manifest["crs"], 4326)(*points[:, :2].T)
        centred = np.column_stack(moved(4979, 4978)(*degrees, points[:, 2] * metres_high))
        return (centred - self.matrix[:3, 3]) @ self.matrix[:3, :3]

    def to_map(self, points):
        """With heights in metres if the set is on the globe."""
        if self.matrix is None:
            return points / self.manifest["scale"] + self.manifest["origin"]
        centred = points @ self.matrix[:3, :3].T + self.matrix[:3, 3]
        *degrees, height = moved(4978, 4979)(*centred.T)
        return np.column_stack([*moved(4326, self.manifest["crs"])(*degrees), height])

    def heights(self, plan):
        """Of the leaves over map positions; NaN where there is none."""
        found = np.full(len(plan), np.nan)
        for tile in self.leaves:
            x, y, z = self.to_map(tile.points).T
            mesh = Triangulation(x - x[0], y - y[0], tile.faces)
            own = LinearTriInterpolator(mesh, z)(plan[:, 0] - x[0], plan[:, 1] - y[0])
            found = np.fmax(found, own.filled(np.nan))
        return found


def distances(tiles, points):
    """From each point to the nearest triangle."""
    starts = np.cumsum([0] + [len(tile.points) for tile in tiles])
    faces = np.concatenate([tile.faces + start for tile, start in zip(tiles, starts, strict=False)])
    vertices = np.concatenate([tile.points for tile in tiles])
    mesh = pyvista.PolyData.from_regular_faces(vertices, faces)
    nearest = mesh.find_closest_cell(points, return_closest_point=True)[1]
    return np.linalg.norm(nearest - points, axis=1)


def spread_over(tiles, count=1500):
    """Points on the triangles, among them their corners."""
    corners = np.concatenate([tile.points[tile.faces] for tile in tiles])
    random = np.random.default_rng(0)
    weights = random.dirichlet([0.5] * 3, count)
    inner = np.einsum("nk,nkx->nx", weights, random.choice(corners, count))
    return np.r_[inner, random.choice(corners[:, 0], count)]


def check(tiles):
    """All that needs no samples. Returns the number of seams."""
    check_boxes(tiles)
    check_faces(tiles)
    check_bounds(tiles)
    return check_seams(tiles)


def check_boxes(tiles):
    for tile in tiles.tiles:
        low, high = tile.box
        for points in (tile.points, *(tile.skirt or ())[:1], *(c.box for c in tile.children)):
            assert (low <= points).all() and (points <= high).all()


def check_faces(tiles):
    """Upward, and covering the same area at every level."""

    def area(tile):
        a, b, c = tiles.to_map(tile.points)[tile.faces.T]
        areas = np.cross(b - a, c - a)[:, 2] / 2
        assert areas.min() > -1e-6 * areas.max()
        return areas.sum()

    for tile in tiles.tiles:
        assert len(np.unique(tile.faces)) == len(tile.points)
        np.testing.assert_allclose(area(tile), sum(map(area, tile.leaves())), rtol=1e-4)


def borders(tiles, any_level=False):
    """Neighbours of one level or both leaves, and the map positions of their border's ends."""
    grid = tiles.manifest["grid"]
    for one, other in combinations(tiles.tiles, 2):
        if any_level or one.level == other.level or not (one.children or other.children):
            low = np.maximum(one.square[0], other.square[0])
            high = np.minimum(one.square[1], other.square[1])
            if (low <= high).all() and (low == high).sum() == 1:
                yield one, other, grid["origin"] + np.array([low, high]) * grid["size"]


def between(tiles, points, ends):
    """Which points lie on the stretch, as far as float32 can tell."""
    plan, rounding = tiles.to_map(points)[:, :2], tiles.rounding
    return ((plan >= ends[0] - rounding) & (plan <= ends[1] + rounding)).all(axis=1)


def skirt_between(tiles, tile, ends, places):
    """The heights of the skirt's lower and upper edge at places between `ends`; NaN for none."""
    along, (points, faces) = np.ptp(ends, axis=0).argmax(), tile.skirt
    line = np.where(np.arange(2) == along, [[-np.inf], [np.inf]], ends)
    points = points[np.unique(faces[between(tiles, points, line)[faces].all(axis=1)])]
    is_top = KDTree(tile.points).query(points)[0] == 0
    for edge in (~is_top, is_top):
        found = tiles.to_map(points[edge])
        found = found[np.argsort(found[:, along])]
        yield np.interp(places[:, along], found[:, along], found[:, 2], np.nan, np.nan)


def check_seams(tiles):
    """Neighbours have the same vertices between them. Returns the number of such pairs."""
    pairs, seams = 0, list(borders(tiles))
    for one, other, _ in seams:
        left, right = ({id(leaf) for leaf in tile.leaves()} for tile in (one, other))
        stretches = [  # where leaves lie on both sides
            ends
            for a, b, ends in seams
            if {id(a), id(b)} & left and {id(a), id(b)} & right
            if not (a.children or b.children)
        ]
        if not stretches:
            continue
        own, theirs = (
            tile.rim[np.any([between(tiles, tile.points[tile.rim], s) for s in stretches], axis=0)]
            for tile in (one, other)
        )
        assert len(own) == len(theirs)
        if len(own):
            gaps, partners = KDTree(other.points[theirs]).query(one.points[own])
            assert gaps.max() <= tiles.rounding
            for name in one.attributes.keys() - {"POSITION"}:
                assert (one.attributes[name][own] == other.attributes[name][theirs[partners]]).all()
            pairs += 1
    return pairs


def check_tolerance(tiles, points, metres, crs=None, metres_high=1.0):
    """All the samples count, and the leaves pass within `metres` of each. Returns the misses."""
    assert tiles.manifest["samples"] == len(points) and tiles.manifest["goal_met"]
    placed = tiles.to_world(points, crs, metres_high)
    misses = np.full(len(points), np.inf)
    for leaf in tiles.leaves:
        # Along each sample's own vertical, to the triangles as they are drawn.
        near = np.flatnonzero(
            ((leaf.box[0] - metres <= placed) & (placed <= leaf.box[1] + metres)).all(axis=1)
        )
        ups = tiles.to_world(points[near] + (0, 0, 1), crs, metres_high) - placed[near]
        ups /= np.linalg.norm(ups, axis=1, keepdims=True)
        misses[near] = np.minimum(
            misses[near], ray_lengths(placed[near], ups, leaf, tiles.rounding)
        )
    assert misses.max() <= metres
    return misses


def ray_lengths(starts, directions, tile, slack):
    """Moeller and Trumbore's test, on the triangles whose circles hold each start."""
    a, b, c = tile.points[tile.faces.T]
    reach = np.max([np.linalg.norm(each - a, axis=1) for each in (b, c)], axis=0) + tile.error
    lists = KDTree(starts).query_ball_point(a, 1.01 * reach)
    face, ray = (
        np.repeat(np.arange(len(a)), list(map(len, lists))),
        np.concatenate(lists).astype(int),
    )
    first, second, offset = (b - a)[face], (c - a)[face], starts[ray] - a[face]
    p, q = np.cross(directions[ray], second), np.cross(offset, first)
    area = np.vecdot(first, p)
    u, v = np.vecdot(offset, p) / area, np.vecdot(directions[ray], q) / area
    hits = np.min([u, v, 1 - u - v], axis=0) >= -slack * reach[face] / np.abs(area)
    lengths = np.full(len(starts), np.inf)
    np.minimum.at(lengths, ray[hits], np.abs(np.vecdot(second, q) / area)[hits])
    return lengths


def check_bounds(tiles):
    for tile in tiles.tiles:
        if tile.children:
            assert tile.error > max(child.error for child in tile.children)
            assert distances([tile], spread_over(tile.leaves())).max() <= tile.error
            assert distances(tile.leaves(), spread_over([tile])).max() <= tile.error
