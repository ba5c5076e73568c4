"""A study as a TOML file."""

from functools import cache
from pathlib import Path
from typing import Any

from imvc.bench.plan.study import Row, Study
from imvc.bench.plugins.references import without_class
from imvc.datasets.catalogue import GROUPS, is_catalogue_name
from imvc.datasets.errors import InputError, fold, match_name
from imvc.datasets.loading import refuse_namesake
from imvc.methods.core.shipped import BUILT_IN, CLASSICAL

_SHIPPED = Path(__file__).parents[1] / "studies"


def load_study(config: str | Path, **changes: Any) -> Study:
    """Return the study in a file, or a shipped one.

    Args:
        config: The path of a study file, or the name of a shipped study.
        changes: Fields of `Study`. They win over the file, as flags do.
    """
    return read_study(Study, config, changes)


def read_study(model: type[Study], config: str | Path, changes: dict[str, Any]) -> Study:
    """Do as `load_study` does, for a file that may have the further keys of a subclass."""
    path = Path(config).expanduser()
    if path.is_file():
        study = model.from_toml(path, name=path.stem)
        if study.model_fields_set == {"name"}:
            raise InputError(
                f'{path} is empty. Say what to run, as in methods = ["graph", "kmeans"].'
            )
        study = _anchored(study, path.parent)
        return _changed(study, changes).read_from(path)
    shipped = [path.stem for path in sorted(_SHIPPED.glob("*.toml"))]
    try:
        name = match_name(str(config), shipped, "shipped study")
    except InputError as error:
        raise InputError(f"There is no file {config}. {error}") from None
    return _changed(shipped_study(name), changes)


@cache
def shipped_study(name: str) -> Study:
    """Return a shipped study, whatever files of that name the current folder holds."""
    return Study.from_toml(_SHIPPED / f"{name}.toml", name=name)


def _anchored(study: Study, folder: Path) -> Study:
    """Paths in a study file start at the file's folder."""

    def beside(reference: str) -> str:
        file = without_class(reference)
        is_path = fold(file) not in map(fold, [*BUILT_IN, *CLASSICAL, "all"])
        return str(folder / reference) if is_path and (folder / file).exists() else reference

    def data_beside(reference: str) -> str:
        if is_catalogue_name(reference):
            refuse_namesake(reference, folder)
            return reference
        if reference.lower() in GROUPS or not (folder / reference).exists():
            return reference
        # A Path would drop the ./ that tells a folder from a name of the catalogue.
        return reference if folder == Path() else str(folder / reference)

    def row_beside(row: Row) -> Row:
        per_dataset = {data_beside(name): values for name, values in row.per_dataset.items()}
        return row.model_copy(update={"method": beside(row.method), "per_dataset": per_dataset})

    folders = {"data_dir", "results", "reports", "mask_file"} & study.model_fields_set
    return study.model_copy(
        update={name: folder / getattr(study, name) for name in folders}
        | {"methods": list(map(row_beside, study.methods))}
        | {"datasets": list(map(data_beside, study.datasets))}
    )


def _changed(study: Study, changes: dict[str, Any]) -> Study:
    fields = {name: getattr(study, name) for name in study.model_fields_set} | changes
    if not changes.keys() & {"set", "scaling"}:
        return type(study)(**fields)
    changed = type(study)(**fields | {"set": changes.get("set", {})})
    keys = [*changed.set, *changes.keys() & {"scaling"}]
    kept = {key: value for key, value in study.set.items() if fold(key) not in map(fold, keys)}
    return changed.model_copy(update={"set": kept | changed.set, "overriding": keys})
