"""Turns a level of any kind into coloured triangles."""

import io
from itertools import combinations

import numpy as np
from PIL import Image

from lodmesh.arrays import Array, Bytes, Floats, Ints
from lodmesh.mesh import Mesh
from lodmesh.parts import Part
from lodmesh.view.look import CLAY, HEIGHT_RAMP, VALUE_RAMP, ramp
from lodmesh.view.shading import Skin

_TEXTURE_SIZE = 512
_WHITE = (255, 255, 255)


def skin_of(mesh: Mesh, reference: Mesh) -> Skin:
    """`reference` fixes the range of the tint and the place of the cuts for a whole chain."""
    if mesh.values is not None and reference.values is not None and mesh.kind == "volume":
        corners = _sections(mesh, (reference.vertices.min(0) + reference.vertices.max(0)) / 2)
        faces = np.arange(len(corners), dtype=np.int32).reshape(-1, 3)
        tint = _fraction(corners[:, 3], reference.values)
        return _tinted(corners[:, :3], faces, tint, VALUE_RAMP)._replace(ambient=0.8)
    if any(part.material for part in mesh.parts):
        return _textured(mesh)
    if mesh.kind == "terrain" and mesh.colors is None:
        tint = _fraction(mesh.vertices[:, 2], reference.vertices[:, 2])
        return _tinted(mesh.vertices, mesh.cells, tint, HEIGHT_RAMP)
    texture = np.array([[[CLAY if mesh.colors is None else _WHITE]]])
    return _skin(mesh.vertices, mesh.cells, texture, colors=mesh.colors)


def base_color(part: Part) -> Image.Image:
    """A material's colour texture times its colour factor; one pixel if it has no texture."""
    if part.material is None:
        return Image.new("RGB", (1, 1), CLAY)
    pbr = part.material.gltf.get("pbrMetallicRoughness", {})
    image = Image.new("RGB", (1, 1), _WHITE)
    if "baseColorTexture" in pbr:
        texture = part.material.textures[pbr["baseColorTexture"]["index"]]
        image = Image.open(io.BytesIO(texture.image)).convert("RGB")
    factors = np.clip(pbr.get("baseColorFactor", [1, 1, 1])[:3], 0, 1) ** (1 / 2.2)
    return image.point(np.outer(factors, np.arange(256)).round().astype(int).ravel().tolist())


def _textured(mesh: Mesh) -> Skin:
    # Parts often share a material, which is then decoded once.
    by_material = {id(part.material): part for part in mesh.parts}
    numbers = {material: number for number, material in enumerate(by_material)}
    images = [base_color(part) for part in by_material.values()]
    size = min(
        max(image.width for image in images), _TEXTURE_SIZE, 4096 // round(len(images) ** 0.5)
    )
    textures = np.array([image.resize((size, size), reducing_gap=2) for image in images])
    uv = None if mesh.uv is None else np.nan_to_num(mesh.uv) * (1, -1)
    skin = _skin(mesh.vertices, mesh.cells, textures, colors=mesh.colors, uv=uv)
    if mesh.face_parts is not None:
        skin.face_textures[:] = np.take(
            [numbers[id(p.material)] for p in mesh.parts], mesh.face_parts
        )
    return skin


def _fraction(values: Floats, reference: Floats) -> Floats:
    """Where each value lies in the reference's range, short of the ends at which a ramp repeats."""
    return np.asarray(np.clip((values - reference.min()) / (np.ptp(reference) or 1), 0.002, 0.998))


def _tinted(points: Floats, faces: Ints, tint: Floats, stops: tuple[str, ...]) -> Skin:
    skin = _skin(points, faces, ramp(stops)[None, None])
    skin.uv[..., 0] = tint[faces]
    return skin


def _skin(
    points: Floats,
    faces: Ints,
    textures: Array,
    colors: Bytes | None = None,
    uv: Floats | None = None,
) -> Skin:
    return Skin(
        points,
        np.require(faces, np.int32, "CW"),
        np.full(points.shape, 255, np.uint8) if colors is None else colors[:, :3].copy(),
        np.zeros((len(faces), 3, 2), np.float32) if uv is None else uv.astype(np.float32, "C"),
        np.zeros(len(faces), np.int32),
        textures.astype(np.uint8, "C"),
    )


def _sections(mesh: Mesh, centre: Floats) -> Floats:
    """Triangles, as rows of (x, y, z, value), where the axis planes through `centre` cut."""
    assert mesh.values is not None
    vertices = np.column_stack([mesh.vertices, mesh.values])
    ends = np.array(list(combinations(range(4), 2))).T
    triangles = []
    for axis in range(3):
        offsets = vertices[:, axis] - centre[axis]
        above = np.count_nonzero((offsets > 0)[mesh.cells], axis=1)
        for cut, corners in ((above % 2 == 1, [0, 1, 2]), (above == 2, [0, 1, 2, 1, 2, 3])):
            starts, stops = mesh.cells[cut][:, ends[0]], mesh.cells[cut][:, ends[1]]
            crossed = (offsets[starts] > 0) != (offsets[stops] > 0)
            starts, stops = starts[crossed], stops[crossed]
            along = (offsets[starts] / (offsets[starts] - offsets[stops]))[:, None]
            crossings = vertices[starts] + along * (vertices[stops] - vertices[starts])
            # In this order of the edges, a quadrilateral's first and last corners are opposite.
            triangles.append(crossings.reshape(-1, max(corners) + 1, 4)[:, corners].reshape(-1, 4))
    return np.concatenate(triangles)
