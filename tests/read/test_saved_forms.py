"""Text formats other than tables, as editors and localised exporters save them."""

import numpy as np
import pyproj
import pytest

from lodmesh import read

ROWS = "0.5 0 0\n1 0.25 0\n0 1 2.5\n"
GRID = "ncols 3\nnrows 2\nxllcorner 10.5\nyllcorner 0\ncellsize 2\n1.5 2.5 3\n4 5.5 6\n"
GRID_POINTS = [[11.5, 3, 1.5], [13.5, 3, 2.5], [15.5, 3, 3], [11.5, 1, 4], [13.5, 1, 5.5]]
PROPERTIES = "".join(f"property float {axis}\n" for axis in "xyz")
PCD_HEADER = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 3\nHEIGHT 1\nPOINTS 3\n"


def prefixed(word):
    return "".join(f"{word} {row}\n" for row in ROWS.splitlines())


FILES = {
    "a.obj": f"{prefixed('v')}f 1 2 3\n",
    "a.off": f"OFF\n3 1 0\n{ROWS}3 0 1 2\n",
    "a.ply": f"ply\nformat ascii 1.0\nelement vertex 3\n{PROPERTIES}end_header\n{ROWS}",
    "a.stl": f"solid a\nfacet normal 0 0 1\nouter loop\n{prefixed('vertex')}endloop\nendfacet\n"
    "endsolid a\n",
}
FORMS = {
    "mark": lambda text: text.encode("utf-8-sig"),
    "windows": lambda text: text.replace("\n", "\r\n").encode(),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "padded": lambda text: text.replace("\n", " \n\n  ").encode(),
    "decimal commas": lambda text: text.replace(".", ",").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", FILES)
def test_a_mesh_in_text(tmp_path, name, form):
    (tmp_path / name).write_bytes(FORMS[form](FILES[name]))
    assert np.array_equal(read(tmp_path / name).points, np.loadtxt(ROWS.splitlines()))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["a.asc", "a.TXT"])
def test_an_ascii_grid_is_no_table(tmp_path, name, form):
    (tmp_path / name).write_bytes(FORMS[form](GRID))
    (tmp_path / "a.prj").write_text(pyproj.CRS(32611).to_wkt("WKT1_ESRI"))
    samples = read(tmp_path / name)
    assert samples.points[:5].tolist() == GRID_POINTS and samples.crs == "EPSG:32611"


def test_pcd_rows_may_end_in_blanks(tmp_path):
    text = f"VERSION .7\n{PCD_HEADER}DATA ascii\n{ROWS}".replace("\n", " \r\n")
    (tmp_path / "a.pcd").write_bytes(text.encode("utf-8-sig"))
    assert np.array_equal(read(tmp_path / "a.pcd").points, np.loadtxt(ROWS.splitlines()))


@pytest.mark.parametrize("order", "CF")
def test_a_large_npy_in_either_order(tmp_path, order):
    points = np.random.default_rng(0).random((400_000, 3))
    np.save(tmp_path / "a.npy", np.asarray(points, order=order))
    assert np.array_equal(read(tmp_path / "a.npy").points, points)
