"""The optional dependencies, and what to say when one is missing."""

from importlib.util import find_spec

from lodmesh.errors import InputError

# For each extra, the module that it brings and its requirement.
EXTRAS = {
    "notebook": ("ipywidgets", "ipywidgets>=8"),
    "tile": ("distributed", "dask[distributed]>=2025.1"),
    "usd": ("pxr", "usd-core>=24.8"),
}


def missing_extra(extra: str, purpose: str) -> str | None:
    """How to install the extra, or None if it is there.

    This names the dependency: `pip install lodmesh[...]` would ask PyPI, where lodmesh is not.
    """
    module, requirement = EXTRAS[extra]
    if find_spec(module):
        return None
    return f'{purpose} needs the {extra} extra: pip install "{requirement}"'


def require_extra(extra: str, purpose: str) -> None:
    if message := missing_extra(extra, purpose):
        raise InputError(message)
