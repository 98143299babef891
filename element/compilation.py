"""Tell the very first run, which compiles, from later ones."""

from pathlib import Path


def is_compiled() -> bool:
    """Whether segmenting will find its compiled code in the cache."""
    from element import forest

    folder = forest.vote.stats.cache_path  # type: ignore[attr-defined]
    written = Path(forest.__file__).stat().st_mtime
    return folder is not None and any(
        index.stat().st_mtime >= written for index in Path(folder).glob("forest.vote-*.nbi")
    )
