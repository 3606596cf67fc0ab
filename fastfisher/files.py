"""Writing files so that a failure leaves the earlier ones whole."""

import os
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO


def write_atomically(writers: dict[Path, Callable[[BinaryIO], Any]]) -> None:
    """Write every file beside its place, and move them in only when all are complete."""
    drafts: dict[Path, Path] = {}
    try:
        for path, write in writers.items():
            target = path.resolve()  # Through a symbolic link, not over it.
            if target.is_dir():
                raise IsADirectoryError(f"{path} is a folder, so it cannot be written as a file.")
            if not target.parent.is_dir():
                raise FileNotFoundError(
                    f"There is no folder {path.parent} to write {path.name} in."
                )
            drafts[target] = target.with_name(f".{uuid.uuid4().hex}.part")
            with drafts[target].open("xb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                drafts[target].chmod(target.stat().st_mode)
        for target, draft in drafts.items():
            draft.replace(target)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
