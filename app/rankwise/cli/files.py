"""The files that commands read and write. `-` is a standard stream."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from rankwise.errors import Invalid

STREAM = Path("-")


@contextmanager
def seekable(source: Path) -> Iterator[BinaryIO]:
    """Open a file for the reader. It is read more than once, so what comes by a pipe is copied first."""
    if source == STREAM and sys.stdin.isatty():
        raise Invalid("no_input", "Standard input is a terminal. Pipe a file in, or name one.")
    with sys.stdin.buffer if source == STREAM else source.open("rb") as stream:
        if source != STREAM and source.is_file():
            yield stream
            return
        with TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            copy.flush()
            yield copy


@contextmanager
def written_whole(target: Path) -> Iterator[BinaryIO]:
    """Open a file to write. A file takes its name only once it is complete, so that a failure leaves what
    was there."""
    if target == STREAM:
        if sys.stdout.isatty():
            raise Invalid("no_output", "Standard output is a terminal. Pipe it on, or name a file.")
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif target.exists() and not target.is_file():
        with target.open("wb") as device:
            yield device
    else:
        with _replacing(target) as file:
            yield file


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    final = target.resolve()
    draft = final.with_name(f".rankwise-{os.urandom(6).hex()}.part")
    if final.exists():
        target.open("ab").close()  # a rename would replace even a read-only file
    try:
        file = draft.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    try:
        with file:
            if final.exists():
                shutil.copymode(final, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)
