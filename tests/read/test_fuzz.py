"""Our own mesh and volume parsers, on valid files with a few bytes changed."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from lodmesh import InputError, read

BOX = trimesh.creation.box()
BOX.visual.vertex_colors = np.arange(32, dtype=np.uint8).reshape(8, 4)
META = b"NDims = 3\nDimSize = 2 3 4\nElementSpacing = 1 2 3\nOffset = 4 5 6\n"
META += b"ElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
FILES = {
    "binary.ply": BOX.export(file_type="ply"),
    "text.ply": BOX.export(file_type="ply", encoding="ascii"),
    "a.obj": b"v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 1\nvt 0 1\nvn 0 0 1\ng a\n"
    b"f 1/1/1 2/1/1 3/1/1 4/1/1\nusemtl b\nf -1 -2 -3\n",
    "a.off": BOX.export(file_type="off", digits=1).encode(),
    "a.glb": BOX.export(file_type="glb"),
    "a.mha": META + np.arange(24, dtype="<f4").tobytes(),
}
WORDS = [b"", b"-1", b"0", b"9", b"99999999999", b"nan", b"1e999", b" ", b"\n", b"/", b"\xff"]
EDITS = st.tuples(st.integers(0, 2000), st.sampled_from(WORDS), st.booleans())


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=200, derandomize=True, deadline=None)
@given(edits=st.lists(EDITS, max_size=3))
def test_a_changed_file_gives_sound_samples_or_one_line(tmp_path_factory, name, edits):
    content = bytearray(FILES[name])
    for place, word, overwrite in edits:
        start = place % len(content)
        content[start : start + (len(word) if overwrite else 1)] = word
    (path := tmp_path_factory.getbasetemp() / name).write_bytes(content)
    try:
        samples = read(path)
    except InputError as error:
        assert edits and "\n" not in str(error)
        return
    count = len(samples)
    assert samples.points.shape == (count, 3) and np.isfinite(samples.points).all()
    for rows in (samples.values, samples.colors, samples.normals):
        assert rows is None or (len(rows) == count and np.isfinite(rows).all())
    if samples.faces is not None:
        assert ((samples.faces >= 0) & (samples.faces < count)).all()
        assert samples.uv is None or samples.uv.shape == (len(samples.faces), 3, 2)
