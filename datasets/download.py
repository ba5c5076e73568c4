"""A verified download. pooch gives the file its name only once it is whole and checked."""

import hashlib
from pathlib import Path

import pooch

from imvc.datasets.catalogue import Source


def git_blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()


def download(source: Source, url: str, folder: Path) -> Path:
    """Raises OSError where the transfer fails, and ValueError where the content is wrong."""

    def transfer(link: str, target: str, _pooch: object) -> None:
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
