"""docs/reproduction.md and the README's table. Every figure in them comes from the store."""

import math
import re
from pathlib import Path

from findings import Findings
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from imvc.bench.store.files import write_text
from imvc.bench.store.store import Store

_HEADLINE = re.compile(r"(?<=<!-- headline -->\n).*?(?=<!-- /headline -->)", re.S)


def _number(value: float, form: str = "z.1f") -> str:
    return "–" if math.isnan(value) else format(value, form)


def _spread(mean: float, deviation: float) -> str:
    return _number(mean) + f" ± {deviation:.1f}" * (not math.isnan(deviation))


def pages(store: Store, checkout: Path) -> dict[Path, str]:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "number": _number,
        "signed": lambda value: _number(value, "+z.1f"),
        "spread": _spread,
        "rows": lambda frame: frame.to_dict("records"),
    }
    found = Findings(store)
    headline, page = (
        environment.get_template(f"{name}.md.jinja").render(found=found)
        for name in ("headline", "reproduction")
    )
    readme = checkout / "README.md"
    return {
        checkout / "docs/reproduction.md": page,
        readme: _HEADLINE.sub(lambda _: headline, readme.read_text("utf-8")),
    }


def write_pages(store: Store, checkout: Path) -> None:
    for path, text in pages(store, checkout).items():
        write_text(path, text)
