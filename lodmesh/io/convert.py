"""Meshes to and from other libraries' objects."""

import io
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lodmesh.arrays import Array
from lodmesh.errors import InputError
from lodmesh.frame import Frame
from lodmesh.hierarchy import Hierarchy
from lodmesh.io.materials import texture_named
from lodmesh.io.placement import Placement, recorded
from lodmesh.io.read import as_samples, read
from lodmesh.io.read.guards import reading
from lodmesh.mesh import Mesh
from lodmesh.samples import Kind

TRIANGLE, TETRAHEDRON = 5, 10  # VTK's cell types


def to_trimesh(mesh: Mesh) -> Any:
    """trimesh holds one texture coordinate a vertex, so a textured mesh is split at its seams."""
    import trimesh

    if mesh.kind == "volume":
        raise InputError("trimesh holds no tetrahedra; use to_pyvista() or an isosurface")
    vertices, faces, visual = np.arange(len(mesh.vertices)), mesh.faces, None
    if mesh.uv is not None:
        vertices, faces, uv = _split_at_seams(mesh)
        visual = trimesh.visual.TextureVisuals(uv=uv, image=_only_image(mesh))  # type: ignore[no-untyped-call]
    return trimesh.Trimesh(
        mesh.vertices[vertices],
        faces,
        vertex_normals=None if mesh.normals is None else mesh.normals[vertices],
        vertex_colors=None if mesh.colors is None else mesh.colors[vertices],
        visual=visual,
        metadata={"crs": mesh.crs, "units": mesh.frame.units},
        process=False,
    )


def to_pyvista(mesh: Mesh) -> Any:
    """An UnstructuredGrid for a volume, otherwise PolyData, split at any texture seams."""
    import pyvista

    faces: Any
    vertices, faces, uv = np.arange(len(mesh.vertices)), mesh.cells, None
    if mesh.uv is not None:
        vertices, faces, uv = _split_at_seams(mesh)
    points = mesh.vertices[vertices]
    dataset: Any
    if mesh.kind == "volume":
        dataset = pyvista.UnstructuredGrid({TETRAHEDRON: faces}, points)
    else:
        dataset = pyvista.PolyData.from_regular_faces(points, faces, deep=True)
    for name, rows in point_data(mesh).items():
        dataset.point_data.set_array(rows[vertices], name)
    if mesh.values is not None:
        dataset.point_data.active_scalars_name = "value"
    if mesh.normals is not None:
        dataset.point_data.active_normals_name = "Normals"
    if uv is not None:
        dataset.active_texture_coordinates = uv
    return dataset


def point_data(mesh: Mesh) -> dict[str, Array]:
    """The per-vertex arrays, under the names that VTK's tools look for."""
    colors = "RGBA" if mesh.colors is not None and mesh.colors.shape[1] == 4 else "RGB"
    arrays = {"value": mesh.values, "Normals": mesh.normals, colors: mesh.colors}
    return {name: rows for name, rows in arrays.items() if rows is not None}


def as_mesh(source: Any) -> tuple[Mesh, Kind | None]:
    """Any mesh, and its kind if that is known. Our own files return to their input's frame."""
    if isinstance(source, str | os.PathLike):
        return _read_mesh(Path(source))
    if isinstance(source, Hierarchy):
        source = source.levels[0]
    if isinstance(source, Mesh):
        return source, source.kind
    mesh = _checked(*source) if _is_arrays(source) else _foreign(source)
    return mesh, "volume" if mesh.kind == "volume" else None


def _split_at_seams(mesh: Mesh) -> tuple[Array, Array, Array]:
    """The old vertex of each new one, the new faces, and each new vertex's coordinate."""
    from lodmesh.io.write.gpu import Corners, per_group

    corners = Corners(mesh, crease_angle=180)
    wedges = corners.wedges
    faces = wedges.of_corner.reshape(-1, 3)
    return per_group(wedges, corners.fans.vertex), faces, per_group(wedges, corners.uv)


def _only_image(mesh: Mesh) -> Any:
    from PIL import Image

    textures = (texture_named(part.material, "baseColorTexture") for part in mesh.parts)
    images = {texture and texture.image for texture in textures}
    only = images.pop() if len(images) == 1 else None
    return only and Image.open(io.BytesIO(only), formats=["PNG", "JPEG"])


def _read_mesh(path: Path) -> tuple[Mesh, Kind | None]:
    from lodmesh.io.lodm import load

    if path.suffix.lower() == ".lodm":
        return as_mesh(load(path))
    if path.suffix.lower() in (".xml", ".usd", ".usda", ".usdc"):
        raise InputError(f"{path}: this format is written but not read; use a .ply of the level")
    mesh = _foreign(_read_grid(path) if path.suffix.lower() == ".vtu" else read(path))
    placement = recorded(path) or Placement(frame=mesh.frame)
    kind = "volume" if mesh.kind == "volume" else placement.kind
    return replace(mesh, vertices=placement.from_file(mesh.vertices), frame=placement.frame), kind


def _read_grid(path: Path) -> Any:
    """With its cells, which `read` leaves out of a volume."""
    from lodmesh.io.read.vtk import dataset_in

    with reading(path):
        return dataset_in(path)


def _is_arrays(source: Any) -> bool:
    return isinstance(source, tuple | list) and len(source) in (2, 3)


def _foreign(source: Any) -> Mesh:
    if hasattr(source, "celltypes") and TETRAHEDRON in source.celltypes:
        values = source.point_data.get("value", source.point_data.active_scalars)
        if (source.celltypes != TETRAHEDRON).any():
            raise InputError("the mesh mixes tetrahedra with other cells")
        return _checked(source.points, source.cells_dict[TETRAHEDRON], values)
    samples = as_samples(source)
    if samples.faces is None:
        raise InputError("the mesh has no faces; the mesh comes first, and the samples second")
    return _checked(samples.points, samples.faces, frame=samples.frame)


def _checked(vertices: Any, cells: Any, values: Any = None, frame: Frame | None = None) -> Mesh:
    try:
        points, corners = np.array(vertices, float, order="C"), np.asarray(cells)
        values = None if values is None else np.array(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"a mesh is arrays of numbers: {error}") from error
    if points.shape[1:] != (3,) or not np.isfinite(points).all():
        raise InputError("a mesh's vertices are an (n, 3) array of finite numbers")
    if corners.shape[1:] not in ((3,), (4,)) or corners.dtype.kind not in "iu" or not len(corners):
        raise InputError("a mesh's faces are an (m, 3) array of integers, with at least one row")
    if corners.min() < 0 or corners.max() >= len(points):
        raise InputError("a face names a vertex that the mesh does not have")
    is_volume = corners.shape[1] == 4
    if is_volume and (values is None or values.shape != (len(points),)):
        raise InputError("four corners make a tetrahedron, which needs one value for each vertex")
    kind: Kind = "volume" if is_volume else "surface"
    return Mesh(kind, points, np.array(corners, np.int32, order="C"), frame or Frame(), values)
