"""Writes meshes. Every write is all or nothing."""

from lodmesh.io.write.levels import write_levels, write_mesh
from lodmesh.io.write.staging import atomic, check_target, together

__all__ = ["atomic", "check_target", "together", "write_levels", "write_mesh"]
