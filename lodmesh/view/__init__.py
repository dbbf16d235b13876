"""Pictures of meshes and hierarchies. VTK is loaded only for a window, a widget or a screenshot."""

from lodmesh.view.captions import levels_html
from lodmesh.view.sheet import preview
from lodmesh.view.viewer import show

__all__ = ["levels_html", "preview", "show"]
