"""Pictures of meshes and hierarchies. Only `show` loads VTK."""

from lodmesh.view.sheet import preview

__all__ = ["preview"]
