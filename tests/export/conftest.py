import numpy as np
import pytest
from click.testing import CliRunner
from export import shapes

from lodmesh.cli import main


@pytest.fixture(scope="session")
def lod():
    return shapes.hill_hierarchy()


@pytest.fixture
def run(tmp_path, monkeypatch, lod):
    """Runs a command in a folder that holds hill.npy and hill.lodm, and checks its status."""
    monkeypatch.chdir(tmp_path)
    np.save("hill.npy", shapes.hill_points())
    lod.save("hill.lodm")

    def invoke(line, status=0):
        result = CliRunner().invoke(main, line, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
