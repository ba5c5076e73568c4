"""docs/reproduction.md. Its figures come from the store."""

import math
from pathlib import Path

from findings import Findings
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from imvc.bench.render.captions import listing
from imvc.bench.store.files import write_text
from imvc.bench.store.store import Store


def _number(value: float, form: str = "z.1f") -> str:
    return "–" if math.isnan(value) else format(value, form)


def _spread(mean: float, deviation: float) -> str:
    return _number(mean) + f" ± {deviation:.1f}" * (not math.isnan(deviation))


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "listing": listing,
        "number": _number,
        "signed": lambda value: _number(value, "+z.1f"),
        "spread": _spread,
        "rows": lambda frame: frame.to_dict("records"),
    }
    return environment.get_template(f"{template}.md.jinja").render(**values)


def pages(store: Store, checkout: Path) -> dict[Path, str]:
    return {checkout / "docs/reproduction.md": render("reproduction", found=Findings(store))}


def write_pages(store: Store, checkout: Path) -> None:
    for path, text in pages(store, checkout).items():
        write_text(path, text)
