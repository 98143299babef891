import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not os.environ.get("ELEMENT_DATA"):
        pytest.skip("ELEMENT_DATA is not set")
    return Path(os.environ["ELEMENT_DATA"])
