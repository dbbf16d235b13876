"""Captioned pictures of levels, drawn without OpenGL."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lodmesh.baking.raster import visible_faces
from lodmesh.mesh import Mesh
from lodmesh.threads import run_all
from lodmesh.view import captions
from lodmesh.view.look import FAINT_INK, INK, PAPER, Stage
from lodmesh.view.shading import shade
from lodmesh.view.skins import skin_of

PANEL_WIDTH = 520
_OVERSAMPLING = 2
# Edges are drawn while a face has at least this many pixels of the picture.
_PIXELS_PER_EDGED_FACE = 24


def preview(levels: Sequence[Mesh], panel_width: int = PANEL_WIDTH) -> Image.Image:
    """A contact sheet of a chain, finest first, with each level's counts and measured error."""
    easel = Easel(levels[0], panel_width)
    columns = len(levels) if len(levels) < 4 else math.ceil(math.sqrt(len(levels)))
    width, height = easel.size
    sheet = Image.new("RGB", (columns * width, math.ceil(len(levels) / columns) * height), PAPER)
    for number, (level, panel) in enumerate(zip(levels, run_all(easel.draw, levels), strict=True)):
        easel.caption(panel, level, f"LOD{number}")
        sheet.paste(panel, (number % columns * width, number // columns * height))
    return sheet


class Easel:
    """Draws any level from the point of view, and with the tint, that suit `reference`."""

    def __init__(self, reference: Mesh, width: int) -> None:
        self.reference = reference
        self.stage = Stage.of(reference)
        self._text_size = max(11, round(width / 36))
        self._axes = self.stage.axes.T * (1, -1, 1)
        self._skin = skin_of(reference, reference)
        seen = self.stage.place(self._skin.points) @ self._axes
        self._centre = (seen.min(axis=0) + seen.max(axis=0)) / 2
        extent = np.maximum(np.ptp(seen[:, :2], axis=0), 1e-300)
        self._scale = 0.92 * width / max(extent[0], extent[1] / 0.8)
        self._scene_height = round(extent[1] * self._scale + 0.08 * width)
        self.size = (width, self._scene_height + 4 * self._text_size)

    def draw(self, level: Mesh) -> Image.Image:
        """The level, above an empty strip for its caption."""
        skin = self._skin if level is self.reference else skin_of(level, self.reference)
        points = (self.stage.place(skin.points) @ self._axes - self._centre) * self._scale
        points = (points + np.array([self.size[0], self._scene_height, 0]) / 2) * _OVERSAMPLING
        shape = (self._scene_height * _OVERSAMPLING, self.size[0] * _OVERSAMPLING)
        owners = visible_faces(points, skin.faces, shape)
        covered = np.count_nonzero(owners >= 0) / _OVERSAMPLING**2
        room = covered / max(len(skin.faces), 1) / _PIXELS_PER_EDGED_FACE
        edge_width = min(0.7 + 0.1 * room, 1.2) if room >= 1 else 0.0
        pixels = np.full(shape, int.from_bytes(PAPER, "little"), "<u4").view(np.uint8)
        shade(skin._replace(points=points), owners, edge_width, pixels.reshape(*shape, 4))
        scene = Image.frombuffer("RGBX", shape[::-1], pixels, "raw", "RGBX", 0, 1)
        panel = Image.new("RGB", self.size, PAPER)
        panel.paste(scene.reduce(_OVERSAMPLING))
        return panel

    def caption(self, panel: Image.Image, level: Mesh, name: str = "") -> None:
        title = ": ".join(filter(None, [name, captions.counts(level)]))
        detail = "; ".join(filter(None, [captions.accuracy(level.errors, level), self.stage.note]))
        pen, size = ImageDraw.Draw(panel), self._text_size
        for text, line, scale, ink in ((title, 0, 1.1, INK), (detail, 1.5, 0.95, FAINT_INK)):
            place = (panel.width / 2, self._scene_height + line * size)
            pen.text(place, text, ink, ImageFont.load_default(scale * size), anchor="ma")
