import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets, which may not be shipped with the project."""
    folder = Path(os.environ.get("AUTOMED_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data sets are absent: set AUTOMED_DATA to their folder")
    return folder
