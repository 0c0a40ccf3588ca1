import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def unpack():
    """A results folder of the last release, named ``study``."""

    def unpack(working):
        archive = Path(__file__).parents[1] / "results" / "format-1.zip"
        shutil.unpack_archive(archive, working / "study")
        return working

    return unpack
