"""webdataset's two writers, over the native one."""

import gzip
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any

from . import _native
from ._encoding import Encoder, Measures, encode
from ._errors import UsageError, warn
from ._options import Path, WritingOptions, checked
from ._typing import Self, Unpack

_COMPRESSIONS = {None: None, False: "none", True: "gzip", "gz": "gzip", "zst": "zstd"}
_USUAL_HEADER = ("bigdata", "bigdata", 0o444, None)


class _FileObject:
    """The native writer's part for a file that the caller has opened, and will close."""

    def __init__(self, file: IO[bytes], given: dict[str, str]) -> None:
        compression = given.get("compression")
        if compression == "zstd":
            raise UsageError("zstd is not written to a file object. Pass a path.")
        self._gzip = gzip.GzipFile("", "wb", 6, file, mtime=0) if compression == "gzip" else None
        self._file, self._encoder = self._gzip or file, _native.Encoder(given)

    def write(self, key: bytes, fields: Sequence[tuple[bytes, bytes]], measures: Measures) -> None:
        if measures:
            raise UsageError("measures need a manifest, and this writer makes none. Use a ShardWriter.")
        self._file.write(self._encoder.write(key, fields))

    def finish(self) -> None:
        self._file.write(self._encoder.finish())
        if self._gzip:
            self._gzip.close()


class _Writer:
    """Leaving a `with` block by an exception discards the open shard, so that it cannot pass for a whole one."""

    _target: _native.Writer | _FileObject | None = None

    def __init__(self, encoder: Encoder, keep_meta: bool, header: tuple[object, ...]) -> None:
        self._encoder, self._keep_meta, self._process = encoder, keep_meta, os.getpid()
        self._lock = threading.RLock()
        self.total = 0
        """The samples written so far."""
        self.manifest: str | None = None
        """The manifest's address, once it is closed."""
        if header != _USUAL_HEADER:
            warn("user, group, mode and mtime have no effect: headers are fixed, so equal samples give equal bytes.")

    def write(self, sample: Mapping[str, Any]) -> int:
        """Returns the bytes of its fields. After a sample is refused, writing can go on."""
        key, fields, measures = encode(sample, self._encoder, self._keep_meta)
        with self._lock:
            self._open_target().write(key, fields, measures)
            self.total += 1
            self._after_writing()
        return sum(len(data) for _, data in fields)

    def close(self) -> None:
        """Completes the last shard and the manifest."""
        if self._target:
            try:
                self.manifest = self._target.finish()
                self._after_writing()
            finally:
                self._target = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self.close()
        self._target = None

    def __del__(self) -> None:
        if self._target and self.total and self._process == os.getpid():
            message = "a writer was never closed, so its last shard is lost. Use `with`, or call close."
            # Python may be shutting down, and then shows no warnings.
            print(f"libwds: {message}", file=sys.stderr) if sys.is_finalizing() else warn(message)

    def _open_target(self) -> _native.Writer | _FileObject:
        if self._target is None:
            raise UsageError("the writer is closed. Make a new one.")
        return self._target

    def _after_writing(self) -> None:
        pass


def _whole(limit: float | None) -> int:
    return sys.maxsize if limit is None else int(min(limit, sys.maxsize))


def _settings(compress: bool | str | None, options: Mapping[str, object]) -> dict[str, str]:
    if compress not in _COMPRESSIONS:
        raise UsageError(f'wds does not write "{compress}". Give compress as True, False, "gz" or "zst".')
    return checked({"compression": _COMPRESSIONS[compress], **options}, WritingOptions)


class TarWriter(_Writer):
    """Writes one shard to a path, a URL, a `pipe:` command or a file object. Values are encoded by their suffixes."""

    def __init__(
        self,
        fileobj: Path | IO[bytes],
        user: str = "bigdata",
        group: str = "bigdata",
        mode: int = 0o444,
        compress: bool | str | None = None,
        encoder: Encoder = True,
        keep_meta: bool = False,
        mtime: float | None = None,
        format: object = None,
        **options: Unpack[WritingOptions],
    ) -> None:
        super().__init__(encoder, keep_meta, (user, group, mode, mtime))
        given = _settings(compress, {"manifest": "none", **options})
        if isinstance(fileobj, str | os.PathLike):
            self._target = _native.Writer(os.fspath(fileobj).replace("%", "%%"), given, [])
        else:
            self._target = _FileObject(fileobj, given)


class ShardWriter(_Writer):
    """Writes numbered shards and their manifest. `post` gets each shard's name once it is complete."""

    _target: _native.Writer | None

    def __init__(
        self,
        pattern: Path,
        maxcount: float = 100_000,
        maxsize: float = 3e9,
        post: Callable[[str], object] | None = None,
        start_shard: int = 0,
        verbose: int = 1,
        opener: Callable[[str], IO[bytes]] | None = None,
        *,
        user: str = "bigdata",
        group: str = "bigdata",
        mode: int = 0o444,
        compress: bool | str | None = None,
        encoder: Encoder = True,
        keep_meta: bool = False,
        mtime: float | None = None,
        format: object = None,
        classes: Sequence[str] = (),
        **options: Unpack[WritingOptions],
    ) -> None:
        super().__init__(encoder, keep_meta, (user, group, mode, mtime))
        self.pattern, self._post, self._verbose, self._opener = os.fspath(pattern), post, verbose, opener
        limits = {"max_count": _whole(maxcount), "max_size": _whole(maxsize)}
        given = _settings(compress, {**limits, "first_shard": start_shard, **options})
        self._next_shard, written_as = int(given["first_shard"]), self.pattern
        if opener:
            self._folder = tempfile.TemporaryDirectory(prefix="wds-")
            written_as, given = f"{self._folder.name.replace('%', '%%')}/%d.tar", given | {"manifest": "none"}
        self._target = _native.Writer(written_as, given, list(classes))

    def next_stream(self) -> None:
        """Completes the open shard. The next sample begins another."""
        with self._lock:
            if self._target:
                self._target.end_shard()
                self._after_writing()

    def _after_writing(self) -> None:
        for name in self._target.take_finished_shards() if self._target else ():
            if self._opener:
                path, name = name, _native.part_names(self.pattern, self._next_shard)[0]
                with open(path, "rb") as shard, self._opener(name) as copy:
                    shutil.copyfileobj(shard, copy)
                os.remove(path)
            self._next_shard += 1
            if self._verbose:
                print(f"# wrote {name}", file=sys.stderr)
            if self._post:
                self._post(name)
