"""Reads and writes config.yaml."""

import json
import os
from pathlib import Path

import msgspec

from desktopsync.config.profile import RESOURCES
from desktopsync.core.errors import BadInput, DiskError
from desktopsync.core.messages import msg, term
from desktopsync.core.settings import Settings

MAX_BYTES = 1_000_000


class Several(dict[str, object]):
    """As a value for `put`: these keys of the section change together, and its others stay."""


def load(path: Path) -> Settings:
    """The defaults if there is no such file. Raises BadInput for a broken one."""
    text = read_text(path)
    if text is None:
        return Settings()
    from desktopsync.config.parse import ConfigDocument

    return ConfigDocument(path, text).settings


def put(path: Path, keys: tuple[str, ...], value: object | None) -> None:
    """Set one key to plain data, or delete it for None, and keep the person's comments and layout.

    Raises BadInput if the file is broken or would become so, and DiskError. Neither changes it.
    """
    saved = read_text(path) or (RESOURCES / "config.yaml").read_text(encoding="utf-8")
    text = saved.replace("\r\n", "\n").replace("\r", "\n")
    if isinstance(value, Several):
        for key, each in value.items():
            text = _changed(path, text, (*keys, key), each)
    else:
        text = _changed(path, text, keys, value)
    try:
        write(path.resolve(), text.replace("\n", "\r\n") if "\r\n" in saved else text)
    except OSError as error:
        raise DiskError(
            msg("{path} cannot be written: {reason}.", path=path, reason=term(error.strerror)),
            remedy=msg("Check the folder's permissions and free space."),
        ) from error


def _changed(path: Path, text: str, keys: tuple[str, ...], value: object | None) -> str:
    from desktopsync.config.edit import edited, with_value
    from desktopsync.config.parse import ConfigDocument, settings_from

    before = ConfigDocument(path, text)
    data = with_value(before.data, keys, msgspec.json.decode(msgspec.json.encode(value)))
    try:
        wanted = settings_from(data)
    except msgspec.ValidationError as error:
        raise BadInput(
            msg("{names} cannot be saved: {error}.", names=".".join(keys), error=error)
        ) from None
    text = edited(text, before, keys, data) if data != before.data else text
    if len(text.encode()) > MAX_BYTES:
        raise BadInput(
            msg("{path} would grow past {max_bytes:,} bytes.", path=path, max_bytes=MAX_BYTES),
            remedy=msg("Shorten it."),
        )
    try:
        # Aliases can carry a change to other entries, or leave them with nothing to refer to.
        safe = ConfigDocument(path, text).settings == wanted
    except BadInput:
        safe = False
    if not safe:
        raise BadInput(
            msg(
                "{names} cannot be saved in {path} without harm to the rest of it.",
                names=".".join(keys),
                path=path,
            ),
            remedy=msg("Write out any YAML aliases (& and *) in that file, or change it by hand."),
        )
    return text


def read_text(path: Path, most_bytes: int = MAX_BYTES) -> str | None:
    """None if there is no such file."""
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        # A link that leads nowhere is a disk that is not mounted, not a file with no accounts.
        if isinstance(error, FileNotFoundError) and not path.is_symlink():
            return None
        raise BadInput(
            msg("{path} cannot be read: {reason}.", path=path, reason=term(error.strerror)),
            remedy=msg("Make it a file that you can read, or move it away to start afresh."),
        ) from error
    if len(data) > most_bytes:
        raise BadInput(
            msg("{path} is larger than {most_bytes:,} bytes.", path=path, most_bytes=most_bytes),
            remedy=msg("Check that it is the right file, and shorten it."),
        )
    try:
        return data.decode(json.detect_encoding(data))  # YAML marks its encodings as JSON does
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(
            msg("{path}, line {line}: this is not UTF-8 text.", path=path, line=line),
            remedy=msg("Save the file as UTF-8."),
        ) from None


def write(path: Path, text: str) -> None:
    import tempfile

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")  # mode 0600
    try:
        with open(handle, "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(handle)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    if os.name == "posix":
        directory = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)
