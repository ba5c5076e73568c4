"""Hooks for mkdocs: the README as the first page, the API's docstrings, and links to the source."""

import inspect
import logging
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

CHECKOUT = Path(__file__).resolve().parent.parent
log = logging.getLogger("mkdocs.manual")


def on_files(files: Any, config: Any) -> Any:
    readme = (CHECKOUT / "README.md").read_text("utf-8").replace('src="docs/', 'src="')
    readme = re.sub(r"\]\((?!http)", "](../", readme).replace("](../docs/", "](")
    files.append(File.generated(config, "index.md", content=readme))
    return files


def _described(name: str, value: Any, depth: int = 3) -> str:
    text = f"{'#' * depth} `{name}`\n\n"
    if inspect.isfunction(value) or inspect.isclass(value):
        if not (inspect.isclass(value) and issubclass(value, Exception)):
            signature = inspect.signature(value).replace(return_annotation=inspect.Signature.empty)
            plain = [x.replace(annotation=x.empty) for x in signature.parameters.values()]
            text += f"```python\n{name}{signature.replace(parameters=plain)}\n```\n\n"
        text += f"{inspect.cleandoc(value.__doc__ or '')}\n\n"
    for key, member in vars(value).items() if inspect.isclass(value) and depth == 3 else ():
        if inspect.isfunction(member) and member.__doc__ and member.__module__.startswith("imvc"):
            text += _described(f"{name}.{key}", member, depth + 1) * (key[0] != "_")
    return text


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    def members(found: re.Match[str]) -> str:
        module = import_module(found[1])
        return "".join(_described(name, getattr(module, name)) for name in module.__all__)

    def link(found: re.Match[str]) -> str:
        """A file outside the manual is named, since the site does not hold it."""
        target = (CHECKOUT / "docs" / page.file.src_uri).parent.joinpath(found[2]).resolve()
        if target.is_relative_to(CHECKOUT / "docs"):
            return found[0]
        if not target.exists():
            log.warning("%s links to %s, which does not exist.", page.file.src_uri, found[2])
        return f"{found[1]} (`{target.relative_to(CHECKOUT).as_posix()}`)"

    markdown = re.sub(r"\[([^][]+)\]\((\.\./[^)#]+)[^)]*\)", link, markdown)
    return re.sub(r"<!-- members of ([\w.]+) -->", members, markdown)
