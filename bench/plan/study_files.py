"""Loading a study from a TOML file, the user's or a shipped one."""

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
    """Load a study from a TOML file, or a shipped study by its name.

    Parameters
    ----------
    config
        The path of a study file, or the name of a shipped study.
    **changes
        Fields of `Study`. They override the file, as flags do.
    """
    return read_study(Study, config, changes)


def read_study(model: type[Study], config: str | Path, changes: dict[str, Any]) -> Study:
    """Load a study as `load_study` does, letting a user's file have the keys of `model`."""
    path = Path(config).expanduser()
    if path.is_file():
        study = model.from_toml(path, name=path.stem)
        if study.model_fields_set == {"name"}:
            raise InputError(
                f'{path} is empty. Say what to run, as in methods = ["graph", "kmeans"].'
            )
        study = _with_resolved_paths(study, path.parent)
        return _with_changes(study, changes).read_from(path)
    shipped = [path.stem for path in sorted(_SHIPPED.glob("*.toml"))]
    try:
        name = match_name(str(config), shipped, "shipped study")
    except InputError as error:
        raise InputError(f"There is no file {config}. {error}") from None
    return _with_changes(shipped_study(name), changes)


@cache
def shipped_study(name: str) -> Study:
    """Return a shipped study, ignoring any file of that name in the current folder."""
    return Study.from_toml(_SHIPPED / f"{name}.toml", name=name)


def _with_resolved_paths(study: Study, folder: Path) -> Study:
    """Return the study with its relative paths resolved against `folder`, the study file's."""

    def resolve_method(reference: str) -> str:
        """Prefix the folder if the reference names a file in it, and no shipped method."""
        file = without_class(reference)
        is_path = fold(file) not in map(fold, [*BUILT_IN, *CLASSICAL, "all"])
        return str(folder / reference) if is_path and (folder / file).exists() else reference

    def resolve_dataset(reference: str) -> str:
        """Prefix the folder if the reference is a path in it, and no catalogue name or group."""
        if is_catalogue_name(reference):
            refuse_namesake(reference, folder)
            return reference
        if reference.lower() in GROUPS or not (folder / reference).exists():
            return reference
        # A Path would drop the ./ that tells a folder from a name of the catalogue.
        return reference if folder == Path() else str(folder / reference)

    def resolve_row(row: Row) -> Row:
        """Resolve the paths of a row's method and datasets."""
        per_dataset = {resolve_dataset(name): values for name, values in row.per_dataset.items()}
        method = resolve_method(row.method)
        return row.model_copy(update={"method": method, "per_dataset": per_dataset})

    path_fields = {"data_dir", "results", "reports", "mask_file"} & study.model_fields_set
    update: dict[str, Any] = {name: folder / getattr(study, name) for name in path_fields}
    update["methods"] = [resolve_row(row) for row in study.methods]
    update["datasets"] = [resolve_dataset(reference) for reference in study.datasets]
    return study.model_copy(update=update)


def _with_changes(study: Study, changes: dict[str, Any]) -> Study:
    """Return the study with some fields changed.

    `set` is merged key by key. The changed keys of `set`, and a changed `scaling`, also override
    the rows' own settings.
    """
    fields = {name: getattr(study, name) for name in study.model_fields_set} | changes
    if not changes.keys() & {"set", "scaling"}:
        return type(study)(**fields)
    changed = type(study)(**fields | {"set": changes.get("set", {})})
    keys = [*changed.set, *changes.keys() & {"scaling"}]
    kept = {key: value for key, value in study.set.items() if fold(key) not in map(fold, keys)}
    return changed.model_copy(update={"set": kept | changed.set, "overriding": keys})
