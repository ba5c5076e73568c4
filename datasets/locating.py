"""Finding and downloading the files of the catalogue's datasets."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from imvc.datasets.catalogue import EMBEDDED, CatalogueEntry, Source
from imvc.datasets.errors import AbsentError, InputError


def git_blob_id(content: bytes) -> str:
    """Return the SHA-1 under which git stores a file.

    Parameters
    ----------
    content
        The file's bytes.
    """
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()


def download(source: Source, url: str, folder: Path) -> Path:
    """Download and verify a file, and return its path.

    The file gets its name only once it is complete and verified. A failed transfer raises
    OSError, and a wrong checksum raises ValueError.

    Parameters
    ----------
    source
        One file of a catalogue dataset.
    url
        The link to download from.
    folder
        Where to save the file.
    """
    import pooch  # slow to import, and most commands download nothing

    def transfer(link: str, target: str, _pooch: object) -> None:
        """Download to pooch's temporary file, and check the git blob id."""
        Path(target).unlink()  # a temporary file is for its owner alone, unlike a new one
        pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 16, timeout=30)(link, target, None)
        # pooch knows no git blob ids; raising here makes it discard the file all the same.
        if source.git_blob and git_blob_id(Path(target).read_bytes()) != source.git_blob:
            raise ValueError(f"its git blob id does not match the known one, {source.git_blob}")

    pooch.get_logger().setLevel("WARNING")
    known_hash = source.sha256 and f"sha256:{source.sha256}"
    name = source.names[0]
    files = pooch.create(
        folder, "", registry={name: known_hash}, urls={name: url}, retry_if_failed=2
    )
    return Path(files.fetch(name, downloader=transfer))


def cache_dir() -> Path:
    """Return the folder in which downloads are cached."""
    return Path(os.environ.get("BENCH_CACHE_DIR") or platformdirs.user_cache_dir("imvc-bench"))


def _among(paths: Iterable[Path], source: Source) -> Path | None:
    """Return the first of the paths that is this source's file, if any is."""
    return next((x for x in sorted(paths) if source.is_called(x.name) and x.is_file()), None)


@dataclass(frozen=True)
class Locator:
    """A finder of catalogue files, in the data folder, in the cache or by download."""

    data_dir: Path
    offline: bool

    @classmethod
    def create(cls, data_dir: str | Path | None = None, offline: bool = False) -> "Locator":
        """Make a locator from the arguments, or else from BENCH_DATA_DIR and BENCH_OFFLINE.

        Parameters
        ----------
        data_dir
            The folder that is searched first.
        offline
            Whether to refuse a download.
        """
        chosen = data_dir or os.environ.get("BENCH_DATA_DIR")
        folder = Path(chosen or "data").expanduser()
        if chosen and not folder.is_dir():
            raise InputError(
                f"The data folder {folder} does not exist. Correct --data-dir or BENCH_DATA_DIR."
            )
        switch = os.environ.get("BENCH_OFFLINE", "").lower()
        return cls(folder, offline or switch not in ("", "0", "false", "no", "off"))

    def find(self, source: Source) -> Path | None:
        """Return a file's path in the data folder, its subfolders or the cache, or else None.

        Parameters
        ----------
        source
            One file of a catalogue dataset.
        """
        return self._in_data_folder(source) or _among(cache_dir().glob("*"), source)

    def _in_data_folder(self, source: Source) -> Path | None:
        """Return a file's path in the data folder or its subfolders, or else None."""
        folder = self.data_dir
        return _among(folder.glob("*"), source) or _among(folder.glob("*/*"), source)

    def has(self, entry: CatalogueEntry) -> bool:
        """Return whether all of a dataset's files are on disk.

        Parameters
        ----------
        entry
            The dataset's entry in the catalogue.
        """
        return all(self.find(source) for source in entry.files)

    def is_in_data_folder(self, entry: CatalogueEntry) -> bool:
        """Return whether all of a dataset's files are in the data folder, not only in the cache.

        Parameters
        ----------
        entry
            The dataset's entry in the catalogue.
        """
        return all(self._in_data_folder(source) for source in entry.files)

    def obtain(self, entry: CatalogueEntry) -> list[Path]:
        """Return the paths of a dataset's files, downloading absent ones into the cache.

        Parameters
        ----------
        entry
            The dataset's entry in the catalogue.
        """
        return [self.find(x) or self._download(entry, x, cache_dir()) for x in entry.files]

    def fetch(self, entry: CatalogueEntry) -> list[Path]:
        """Put a dataset's files in the data folder, and return their paths.

        Parameters
        ----------
        entry
            The dataset's entry in the catalogue.
        """
        return [self._in_data_folder(x) or self._fetch(entry, x) for x in entry.files]

    def _fetch(self, entry: CatalogueEntry, source: Source) -> Path:
        """Copy a file from the cache into the data folder, or else download it there."""
        cached = self.find(source)
        if cached is None:
            return self._download(entry, source, self.data_dir)
        self.data_dir.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.data_dir, prefix=".") as scratch:
            whole = Path(shutil.copyfile(cached, Path(scratch, "copy")))
            return whole.rename(self.data_dir / cached.name)

    def _download(self, entry: CatalogueEntry, source: Source, folder: Path) -> Path:
        """Download a file from its link or mirror, or raise an AbsentError with instructions."""
        if source.url is None:
            cause = "it has no direct link"
        elif self.offline:
            cause = "downloads are off (--offline or BENCH_OFFLINE)"
        else:
            for url in filter(None, [source.url, source.mirror]):
                try:
                    return download(source, url, folder)
                except (OSError, ValueError) as error:
                    cause = f"the download failed ({error})"
        raise AbsentError(
            f"{entry.name} is not on disk, and {cause}.\n"
            f"  Get {source.names[0]} from {source.url or source.page}\n"
            f"  Put it in {self.data_dir.resolve()} or {cache_dir()}\n"
            f"  Or go without it: {EMBEDDED} needs no file."
        )
