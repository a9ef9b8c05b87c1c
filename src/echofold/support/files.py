"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: bytes) -> None:
    """Replace `path` with `content`. After any failure, the old file is still there."""
    target = Path(path)
    if target.is_char_device() or target.is_fifo():
        # /dev/null and pipes must be written to, never replaced.
        target.write_bytes(content)
        return
    with replacing(path) as draft, draft.open("xb") as file:
        if target.is_file():  # Before any content is there for others to read.
            shutil.copymode(target, draft)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a name for a new file or folder, which takes the place of `path` if all goes well."""
    target = Path(path).resolve()
    draft = target.with_name(f".echofold-{secrets.token_hex(6)}.part")
    try:
        yield draft
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        elif draft.exists():
            draft.unlink()
