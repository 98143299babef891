"""The cache of compiled code."""

import atexit
import shutil
import tempfile
from pathlib import Path


def is_compiled() -> bool:
    """Whether segmenting will find its compiled code in the cache."""
    from element import forest

    folder = forest.vote.stats.cache_path  # type: ignore[attr-defined]
    written = Path(forest.__file__).stat().st_mtime
    return folder is not None and any(
        index.stat().st_mtime >= written for index in Path(folder).glob("forest.vote-*.nbi")
    )


def ensure_cache() -> None:
    """Give Numba a temporary cache if it has none, for libraries that insist on one."""
    import numba

    from element import forest

    if forest.vote.stats.cache_path is None:  # type: ignore[attr-defined]
        folder = numba.config.CACHE_DIR = tempfile.mkdtemp()  # type: ignore[attr-defined]
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
