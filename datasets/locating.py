"""Where a catalogue dataset's files are, downloading those that are absent."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from imvc.datasets.catalogue import EMBEDDED, Entry, Source
from imvc.datasets.errors import AbsentError, InputError, fold


def cache_dir() -> Path:
    return Path(os.environ.get("BENCH_CACHE_DIR") or platformdirs.user_cache_dir("imvc-bench"))


@dataclass(frozen=True)
class Locator:
    data_dir: Path
    offline: bool

    @classmethod
    def create(cls, data_dir: str | Path | None = None, offline: bool = False) -> "Locator":
        """The arguments, or else what BENCH_DATA_DIR and BENCH_OFFLINE say."""
        chosen = data_dir or os.environ.get("BENCH_DATA_DIR")
        folder = Path(chosen or "data").expanduser()
        if chosen and not folder.is_dir():
            raise InputError(
                f"The data folder {folder} does not exist. Correct --data-dir or BENCH_DATA_DIR."
            )
        switch = os.environ.get("BENCH_OFFLINE", "").lower()
        return cls(folder, offline or switch not in ("", "0", "false", "no", "off"))

    def find(self, source: Source) -> Path | None:
        """The file under any of its spellings: in the data folder, one below it, or the cache."""
        spellings = {fold(name) for name in source.names}
        for folder, pattern in ((self.data_dir, "*"), (self.data_dir, "*/*"), (cache_dir(), "*")):
            for path in sorted(folder.glob(pattern)):
                if fold(path.name) in spellings and path.is_file():
                    return path
        return None

    def has(self, entry: Entry) -> bool:
        return all(self.find(source) for source in entry.files)

    def obtain(self, entry: Entry) -> list[Path]:
        return [self.find(source) or self._download(entry, source) for source in entry.files]

    def _download(self, entry: Entry, source: Source) -> Path:
        from imvc.datasets.download import download

        if source.url is None:
            cause = "it has no direct link"
        elif self.offline:
            cause = "downloads are off (--offline or BENCH_OFFLINE)"
        else:
            try:
                return download(source, cache_dir())
            except (OSError, ValueError) as error:
                cause = f"the download failed ({error})"
        raise AbsentError(
            f"{entry.name} is not on disk, and {cause}.\n"
            f"  Get {source.names[0]} from {source.url or source.page}\n"
            f"  Put it in {self.data_dir.resolve()} or {cache_dir()}\n"
            f"  Or go without it: {EMBEDDED} needs no file."
        )
