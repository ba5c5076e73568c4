"""The command lines that reports quote."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from imvc.bench.plan.parsing import format_value
from imvc.bench.plan.study import Study
from imvc.datasets.platforms import shell_join

# They say where and how, not what; and they would put one machine's paths into a report.
LOCAL_OPTIONS = {
    "data_dir",
    "offline",
    "results",
    "reports",
    "device",
    "jobs",
    "timeout",
    "compile",
    "scheduler",
    "shard",
    "force",
    "max_runs",
    "overriding",
    "debug",
}


def _joined(values: Sequence[Any]) -> str:
    return ",".join(map(format_value, values))


def command_line(words: str, options: Mapping[str, Any], *arguments: str) -> str:
    parts = ["bench", *words.split(), *arguments]
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name in LOCAL_OPTIONS or value is None or value is False:
            continue
        if name == "set":
            parts += [x for k, v in value.items() for x in (flag, f"{k}={format_value(v)}")]
        elif name == "grids":
            grid = {key: values for each in value for key, values in each.items()}
            parts += [x for k, v in grid.items() for x in ("--grid", f"{k}={_joined(v)}")]
        elif value is True:
            parts.append(flag)
        elif isinstance(value, list | tuple):
            parts += [flag, _joined(value)] if value else []
        else:
            parts += [flag, format_value(value)]
    return shell_join(parts)


def study_command(study: Study, datasets: Iterable[str]) -> str:
    """Return the command of a study. `datasets` are named if it took the default ones."""
    if study.names_its_rows or len(study.grids) > 1 or study.variants:  # more than flags can say
        local = {"data_dir", "results", "reports", "scheduler"}
        fields = study.model_dump(exclude_unset=True, exclude=local)
        return f"imvc.bench.run_study(Study(**{fields}))"
    options = study.model_dump(exclude_unset=True, exclude={"kind"})
    options["datasets"] = study.datasets or list(dict.fromkeys(datasets))
    options["methods"] = [row.method for row in study.methods]
    arguments = [] if study.traits.compares_methods else options.pop("methods")
    return command_line(study.kind, options, *arguments)
