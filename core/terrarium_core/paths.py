"""The user's data folder, paths as people type them, and files that are replaced whole.

``pathlib`` raises on an unknown ``~name`` or a closed folder, so ``os.path`` is used here.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from terrarium_core.errors import InputError, RunError

_OF_NO_FORMAT = (".txt", ".dat", ".out", ".log", ".tmp")


def typed_path(text: str | Path) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111


def require_suffix(path: Path, suffixes: tuple[str, ...], or_else: str = "") -> None:
    """Refuse to write a file whose name promises a format that it would not have."""
    if path.suffix[1:].isalpha() and path.suffix.lower() not in (*suffixes, *_OF_NO_FORMAT):
        ends = ", ".join(suffixes)
        raise InputError(f"{path}: cannot be written as {path.suffix}; use one of {ends}{or_else}")


def data_folder() -> Path:
    return platformdirs.user_data_path("terrarium-tui")


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110


def claimed_draft(path: Path) -> Path:
    """The draft of a file that has one writer at a time. A kill may leave it behind."""
    return path.with_suffix(".draft")


@contextlib.contextmanager
def replacing(path: Path, *, claimed: bool = False) -> Iterator[Path]:
    """Yields a draft to write. Unless that fails, it takes the place and the mode of ``path``.

    So no reader meets half of a file. Each writer has its own draft, unless the file is
    ``claimed`` by this one, which then clears away any draft that a killed writer left.
    """
    own = f".{path.name[:50]}.{os.urandom(6).hex()}.draft"
    draft = claimed_draft(path) if claimed else path.with_name(own)
    try:
        if claimed:
            draft.unlink(missing_ok=True)
        yield draft
        with contextlib.suppress(OSError):  # It is new, or its file system has no modes.
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    except BaseException:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise


def write_whole(path: Path, content: bytes, *, claimed: bool = False) -> None:
    """Write a file through ``replacing``, and put a failure in words."""
    try:
        with replacing(path, claimed=claimed) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}") from error
