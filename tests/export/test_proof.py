"""Other people's tools on our files. `npm install` in this folder gets those that need Node."""

import json
import re
import shutil
import subprocess
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import trimesh
from export import shapes
from PIL import Image

import lodmesh
from lodmesh.io.write import write_levels
from lodmesh.samples import Samples

HERE = Path(__file__).parent


@pytest.fixture
def node(need):
    need(shutil.which("node") and (HERE / "node_modules").is_dir(), "Node with the checkers")

    def run(script, *arguments):
        command = ["node", HERE / script, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def green_samples():
    points = shapes.hill_points()
    return Samples(points, colors=np.tile(np.uint8([40, 160, 40]), (len(points), 1)))


def test_the_khronos_validator_finds_nothing(node, lod, tmp_path):
    write_levels(lod.levels, tmp_path / "plain.glb")
    write_levels(lod.levels, tmp_path / "baked.glb", green_samples(), texture=64, skirt=2)
    write_levels(lod.levels, tmp_path / "one.glb", green_samples(), texture=64, msft_lod=True)
    parts = shapes.two_part_cube(('"\n\\', "é"))
    write_levels([parts, parts], tmp_path / "parts.glb", engine="unity")
    write_levels([parts], tmp_path / "merged.glb", engine="godot")
    sheared = replace(parts.parts[0], transform=tuple(np.triu(np.ones((4, 4))).ravel()))
    replace(parts, parts=(sheared, parts.parts[1])).save(tmp_path / "sheared.glb")
    shapes.lattice(256, 256).save(tmp_path / "65536.glb")
    shapes.hill().save(tmp_path / "solid.glb", base=1)
    shapes.tetrahedra().save(tmp_path / "iso.glb", iso=7)
    found = node("validate.js", *tmp_path.glob("*.glb"))
    assert len(found) == 13
    assert {file: issues for file, issues in found.items() if issues} == {}


def test_a_real_textured_model_stays_valid_and_in_place(node, data, tmp_path):
    source = data / "meshes/Duck.glb"
    write_levels(lodmesh.build(source, triangles=[2000, 300]).levels, tmp_path / "a.glb")
    assert list(node("validate.js", *tmp_path.glob("*.glb")).values()) == [[], []]
    ours, theirs = (trimesh.load_scene(path) for path in (tmp_path / "a_LOD0.glb", source))
    np.testing.assert_allclose(ours.bounds, theirs.bounds, atol=0.02)
    assert next(iter(ours.geometry.values())).visual.material.baseColorTexture.size == (512, 512)


def test_the_validator_can_fail(node, tmp_path):
    shapes.cube().save(path := tmp_path / "a.glb")
    path.write_bytes(path.read_bytes().replace(b'"max":[0.5', b'"max":[0.4'))
    assert node("validate.js", path)[str(path)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.glb", {}),
        ("a.ply", {}),
        ("a.ply", {"text": True}),
        ("a.ply", {"float32": True}),
        ("a.obj", {}),
        ("a.stl", {}),
    ],
)
@pytest.mark.parametrize("shape", [shapes.hill, shapes.two_part_cube])
def test_assimp_and_trimesh_read_the_counts_and_bounds(need, tmp_path, shape, name, options):
    mesh = shape()
    if mesh.kind == "terrain":
        mesh = replace(mesh, vertices=mesh.vertices - shapes.CORNER, frame=shapes.Frame())
    mesh.save(tmp_path / name, **options)
    is_turned = name == "a.glb" and mesh.kind == "terrain"
    points = mesh.vertices[:, [0, 2, 1]] * (1, 1, -1) if is_turned else mesh.vertices
    bounds = [points.min(axis=0), points.max(axis=0)]

    found = trimesh.load_scene(tmp_path / name, process=False).to_geometry()
    assert len(found.faces) == len(mesh.faces)
    np.testing.assert_allclose(found.bounds, bounds, atol=1e-4)

    assimp = need(shutil.which("assimp"), "assimp")
    text = subprocess.check_output([assimp, "info", tmp_path / name, "-r"], text=True)
    assert int(re.search(r"^Faces: +(\d+)", text, re.MULTILINE)[1]) == len(mesh.faces)
    corners = [row.split() for row in re.findall(r"imum point +\((.*)\)", text)]
    np.testing.assert_allclose(np.array(corners, float), bounds, atol=1e-4)


def test_the_documented_page_switches_levels_with_distance(node, need, lod, tmp_path):
    browser = need(shutil.which("chromium"), "chromium")
    manifest = write_levels(lod.levels, tmp_path / "hill.glb", green_samples(), texture=64)
    page = re.search(r"```html\n(.*?)```", (HERE.parents[1] / "docs/export.md").read_text(), re.S)[
        1
    ]
    hook = "window.shown = { renderer, scene, camera, lod };\n</script>"
    (tmp_path / "index.html").write_text(hook.join(page.rsplit("</script>", 1)))
    (tmp_path / "node_modules").symlink_to(HERE / "node_modules")
    near, far = (level["switch_distance"] + manifest["radius"] for level in manifest["levels"][1:])
    distances = [far * 1.01, far * 0.99, near * 1.01, near * 0.99, 200]

    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        drawn = node("look.js", browser, url, tmp_path / "page.png", *distances)
        server.shutdown()
    assert drawn == [len(lod.levels[number].faces) for number in (2, 1, 1, 0, 0)]
    red, green, blue = Image.open(tmp_path / "page.png").convert("RGB").getpixel((240, 190))
    assert green > 2 * max(red, blue)
