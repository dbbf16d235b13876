"""Level-of-detail meshes with measured errors, from point clouds, terrain and volume samples."""

# rasterio's wheel loads the system's libexpat if none is loaded yet. A Python that has its own,
# such as conda's, then finds that one too old, and can parse no XML.
import pyexpat  # noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use, so that `import lodmesh` and `lodmesh --help` start at once.
_HOMES = {
    "Hierarchy": "hierarchy",
    "InputError": "errors",
    "Mesh": "mesh",
    "Samples": "samples",
    "build": "pipeline",
    "cluster": "clustering",
    "compare": "comparison",
    "kmedoids": "clustering",
    "lloyd": "clustering",
    "load": "io.lodm",
    "quantize": "clustering",
    "read": "io.read",
    "silhouette": "clustering",
    "study": "studies",
    "tile": "tiling",
}
__all__ = [
    "Hierarchy",
    "InputError",
    "Mesh",
    "Samples",
    "build",
    "cluster",
    "compare",
    "kmedoids",
    "lloyd",
    "load",
    "quantize",
    "read",
    "silhouette",
    "study",
    "tile",
]

if TYPE_CHECKING:
    from lodmesh.clustering import cluster, kmedoids, lloyd, quantize, silhouette
    from lodmesh.comparison import compare
    from lodmesh.errors import InputError
    from lodmesh.hierarchy import Hierarchy
    from lodmesh.io.lodm import load
    from lodmesh.io.read import read
    from lodmesh.mesh import Mesh
    from lodmesh.pipeline import build
    from lodmesh.samples import Samples
    from lodmesh.studies import study
    from lodmesh.tiling import tile
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'lodmesh' has no attribute {name!r}")
        return getattr(import_module(f"lodmesh.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
