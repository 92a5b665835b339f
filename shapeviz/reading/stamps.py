"""Tell whether a file is still the one that was loaded."""

from pathlib import Path


def stamp_of(file: Path) -> tuple[int, ...]:
    """The file's size, then what else a rewrite changes. Empty if the file is gone."""
    try:
        status = file.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ino
