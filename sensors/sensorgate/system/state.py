"""The state folder, and writing files there so that no reader sees half of one."""

import os
from pathlib import Path


def home() -> Path:
    if chosen := os.environ.get("SENSORGATE_HOME"):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_state_path

    return user_state_path("sensorgate").resolve()


def make_folder(folder: Path) -> Path:
    """Create the folder and its parents for this user alone: rows and scratch files hold source code."""
    if not folder.is_dir():
        if not folder.parent.exists():
            make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def write_whole(file: Path, content: bytes, *, durable: bool = True) -> None:
    _drafted(file, content, durable).replace(file)


def write_once(file: Path, content: bytes) -> bool:
    """False, and nothing changes, if the file exists."""
    draft = _drafted(file, content, durable=True)
    try:
        os.link(draft, file)
    except FileExistsError:
        return False
    finally:
        draft.unlink()
    return True


def _drafted(file: Path, content: bytes, durable: bool) -> Path:
    draft = make_folder(file.parent) / f".draft-{os.urandom(8).hex()}"
    try:
        with draft.open("xb") as stream:
            stream.write(content)
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    return draft
