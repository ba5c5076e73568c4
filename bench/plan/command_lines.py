"""The command lines that reports quote."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from imvc.bench.plan.parsing import format_value
from imvc.bench.plan.study import Study
from imvc.datasets.platforms import shell_join

# Left out of quoted commands: they say where and how to run, not what, and would put one machine's
# paths into a report.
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


def command_line(command: str, options: Mapping[str, Any], *arguments: str) -> str:
    """Return the shell command `bench COMMAND ARGUMENTS`, with the options as flags.

    Local options are left out, as are those that are None, False or an empty list.
    """
    parts = ["bench", *command.split(), *arguments]
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name in LOCAL_OPTIONS or value is None or value is False:
            continue
        if name == "set":
            for key, setting in value.items():
                parts += [flag, f"{key}={format_value(setting)}"]
        elif name == "grids":
            merged: dict[str, Any] = {}
            for grid in value:
                merged.update(grid)
            for key, values in merged.items():
                parts += ["--grid", f"{key}={_joined(values)}"]
        elif value is True:
            parts.append(flag)
        elif isinstance(value, list | tuple):
            parts += [flag, _joined(value)] if value else []
        else:
            parts += [flag, format_value(value)]
    return shell_join(parts)


def study_command(study: Study, datasets: Iterable[str]) -> str:
    """Return the command that runs a study, or a Python call where flags cannot express it.

    The command names `datasets` if the study took the default ones.
    """
    if study.names_its_rows or len(study.grids) > 1 or study.variants:  # more than flags can say
        local = {"data_dir", "results", "reports", "scheduler"}
        fields = study.model_dump(exclude_unset=True, exclude=local)
        return f"imvc.bench.run_study(Study(**{fields}))"
    options = study.model_dump(exclude_unset=True, exclude={"kind"})
    options["datasets"] = study.datasets or list(dict.fromkeys(datasets))
    options["methods"] = [row.method for row in study.methods]
    arguments = [] if study.traits.compares_methods else options.pop("methods")
    return command_line(study.kind, options, *arguments)


def _joined(values: Sequence[Any]) -> str:
    """Format values as a comma-separated list."""
    return ",".join(map(format_value, values))
