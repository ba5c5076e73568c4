"""A verified download. pooch gives the file its name only once it is whole and checked."""

import hashlib
from pathlib import Path

import pooch
import requests
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from imvc.datasets.catalogue import Source


def git_blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()


def download(source: Source, folder: Path) -> Path:
    """Raises OSError where the transfer fails, and ValueError where the content is wrong."""

    def transfer(url: str, target: str, _pooch: object) -> None:
        columns = (*Progress.get_default_columns(), DownloadColumn())
        with (
            requests.get(url, stream=True, timeout=30) as response,
            Path(target).open("wb") as file,
        ):
            response.raise_for_status()
            size = int(response.headers.get("content-length", 0)) or None
            with Progress(*columns, console=Console(stderr=True)) as progress:
                task = progress.add_task(source.names[0], total=size)
                for chunk in response.iter_content(1 << 16):
                    progress.advance(task, file.write(chunk))
        # pooch knows no git blob ids; raising here makes it discard the file all the same.
        if source.git_blob and git_blob_id(Path(target).read_bytes()) != source.git_blob:
            raise ValueError(f"its git blob id does not match the known one, {source.git_blob}")

    pooch.get_logger().setLevel("WARNING")
    known_hash = source.sha256 and f"sha256:{source.sha256}"
    return Path(
        pooch.retrieve(source.url, known_hash, source.names[0], folder, downloader=transfer)
    )
