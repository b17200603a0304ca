"""The files of the cache: private to their user, whole or absent, and bounded in size.

A file's name starts with a digest, which picks its bucket. Each bucket has an equal share of the
limit, so making room never means listing the whole cache.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import warnings
from collections.abc import Iterator

BUCKETS = 64
LIMIT_BYTES = 512 * 2**20
BLOCK_BYTES = 4096  # the least that a file takes up


def digest(data: str | bytes) -> str:
    data = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    return hashlib.sha256(data).hexdigest()[:32]


def _directory() -> str:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.abspath(os.environ.get("S2S_CACHE_DIR") or os.path.join(home, "s2s"))


def _private_folder() -> str:
    """This user's part of the cache directory. What is in it gets run, so nobody else may write."""
    parent, user = _directory(), os.getuid() if os.name == "posix" else 0
    folder = os.path.join(parent, f"user-{user}")
    if not os.path.lexists(folder):
        os.makedirs(parent, 0o700, exist_ok=True)
        os.makedirs(folder, 0o700, exist_ok=True)
    own, above = os.lstat(folder), os.stat(parent).st_mode
    replaceable = above & stat.S_IWOTH and not above & stat.S_ISVTX
    if os.name == "posix" and (own.st_uid != user or own.st_mode & 0o022 or replaceable):
        warnings.warn(f"s2s is not caching in {folder}: others can write to it", stacklevel=1)
        raise PermissionError(folder)
    return folder


def _bucket(name: str) -> str:
    return os.path.join(_private_folder(), f"{int(name[:4], 16) % BUCKETS:02}")


def _newest_first(bucket: str, prefix: str = "") -> list[tuple[str, int]]:
    """Each file's path and size, from the most recently used."""
    found = []
    for name in os.listdir(bucket):
        if name.startswith(prefix):
            with contextlib.suppress(OSError):  # another process may be making room
                info = os.stat(path := os.path.join(bucket, name))
                found.append((info.st_mtime_ns, path, info.st_size))
    return [(path, size) for _, path, size in sorted(found, reverse=True)]


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(path)


def _make_room(bucket: str, needed: int) -> None:
    for path, size in _newest_first(bucket):
        needed += max(size, BLOCK_BYTES)
        if needed > LIMIT_BYTES // BUCKETS:
            _remove(path)


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as stream:
            data = stream.read()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return data


def put(name: str, data: bytes) -> str | None:
    """Make a file hold the data, however many processes do so at once. Gives its path, if any."""
    try:
        bucket = _bucket(name)
        path = os.path.join(bucket, name)
        if _read(path) != data:
            os.makedirs(bucket, 0o700, exist_ok=True)
            _make_room(bucket, max(len(data), BLOCK_BYTES))
            _replace(path, data)
    except OSError:
        return None
    return path


def _replace(path: str, data: bytes) -> None:
    draft = os.path.join(os.path.dirname(path), f"draft-{os.urandom(8).hex()}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
            stream.write(data)
        os.replace(draft, path)
    finally:
        _remove(draft)


def add(key: str, data: bytes) -> None:
    """Store one more record under a key. Its name holds its checksum."""
    put(f"{key}-{digest(data)}", data)


def records(key: str, at_most: int) -> Iterator[bytes]:
    """The undamaged records under a key, from the most recently used."""
    try:
        found = _newest_first(_bucket(key), f"{key}-")
    except OSError:
        return
    for path, _ in found[:at_most]:
        data = _read(path)
        if data is not None and path.endswith(digest(data)):
            yield data
