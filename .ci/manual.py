"""Hooks for mkdocs: the README as the first page, and links to the source."""

import logging
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

CHECKOUT = Path(__file__).resolve().parent.parent
log = logging.getLogger("mkdocs.manual")


def on_files(files: Any, config: Any) -> Any:
    """Add the README as the index page, with its links made relative to docs/."""
    readme = (CHECKOUT / "README.md").read_text("utf-8").replace('src="docs/', 'src="')
    readme = re.sub(r"\]\((?!http|#)", "](../", readme).replace("](../docs/", "](")
    files.append(File.generated(config, "index.md", content=readme))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Replace a page's links to files outside the manual, which the site does not hold."""

    def link(found: re.Match[str]) -> str:
        """Return a link within the manual as it is, and any other as its text and path."""
        target = (CHECKOUT / "docs" / page.file.src_uri).parent.joinpath(found[2]).resolve()
        if target.is_relative_to(CHECKOUT / "docs"):
            return found[0]
        if not target.exists():
            log.warning("%s links to %s, which does not exist.", page.file.src_uri, found[2])
        return f"{found[1]} (`{target.relative_to(CHECKOUT).as_posix()}`)"

    return re.sub(r"\[([^][]+)\]\((\.\./[^)#]+)[^)]*\)", link, markdown)
