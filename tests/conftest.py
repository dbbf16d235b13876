import os
import pyexpat  # noqa: F401 (before rasterio: see lodmesh/__init__.py)
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real sample data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no sample data beside the checkout")
    return folder


@pytest.fixture(scope="session")
def need():
    """Skip without a tool, or fail where LODMESH_REQUIRE_TOOLS=1."""

    def check(found, name):
        if not found:
            required = os.environ.get("LODMESH_REQUIRE_TOOLS") == "1"
            (pytest.fail if required else pytest.skip)(f"{name} is not installed")
        return found

    return check
