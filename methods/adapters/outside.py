"""An outside program as a method: the masked views go out in a file, and labels come back."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import psutil
import scipy
import webencodings

from imvc.datasets.writers import write_views
from imvc.methods.adapters.estimator import Adapter

PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
FILLED_IN = ("input", "output", "n_clusters", "seed", "python")
_KEPT_OUTPUT_BYTES = 2000


class ProgramError(Exception):
    """The program failed, ran out of time, or left no readable labels."""


@dataclass(frozen=True)
class Program:
    """An outside program's command, working folder, file formats and time limit in seconds."""

    command: list[str]
    folder: Path
    input_format: str
    output_format: str
    timeout: float


class Outside(Adapter):
    """An adapter that runs an outside program as a method."""

    program: ClassVar[Program]
    scratch: ClassVar[Path | None] = None

    def fit_predict(self, views: list[np.ndarray]) -> np.ndarray:
        """Write the views to a temporary file, run the program, and return its labels."""
        program = self.program
        with tempfile.TemporaryDirectory("", "imvc-", self.scratch, True) as scratch:
            source = Path(scratch, f"views.{program.input_format}")
            target = Path(scratch, f"labels.{program.output_format}")
            write_input(source, source.suffix, views, self.n_clusters, self.random_state)
            values = self.params | {"n_clusters": self.n_clusters, "seed": self.random_state}
            values |= {"input": source, "output": target, "python": sys.executable}
            # Only known names are replaced, so Octave's X{v} passes through.
            arguments = [
                PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), argument)
                for argument in program.command
            ]
            log = Path(scratch, "output.log")
            try:
                fault = _run(arguments, program, log)
            except subprocess.TimeoutExpired:
                fault = f"{arguments[0]} passed its time limit of {program.timeout:g} s"
                raise TimeoutError(f"{fault}. Its last output:\n{_tail(log)}") from None
            if fault is None:
                try:
                    return read_labels(target)
                except Exception as error:  # each reader raises its own types
                    fault = f"left no readable labels in {{output}} ({error})"
            raise ProgramError(f"{arguments[0]} {fault}. Its last output:\n{_tail(log)}")


def _run(arguments: list[str], program: Program, log: Path) -> str | None:
    """Run the command, and return what went wrong, or None. Kill the processes that it leaves."""
    with log.open("wb") as output:
        try:
            process = subprocess.Popen(
                arguments,
                cwd=program.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            return f"did not start ({error.strerror})"
    try:
        code = process.wait(program.timeout)
    finally:
        if sys.platform == "win32":  # which has no process groups
            _kill_children(process.pid)
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
    return f"exited with code {code}" if code else None


def _kill_children(pid: int) -> None:
    """Kill all descendants of a process."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


def _tail(log: Path) -> str:
    """Return the end of the program's output, or "(none)"."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _KEPT_OUTPUT_BYTES))
        return file.read().decode(errors="replace").strip() or "(none)"


def write_input(path: Path, suffix: str, views: list[np.ndarray], count: int, seed: int) -> None:
    """Write a program's input file: the views, their mask, the number of clusters and the seed."""
    mask = np.stack([~np.isnan(view[:, 0]) for view in views], axis=1).astype(np.uint8)
    write_views(path, suffix, views, mask=mask, n_clusters=count, seed=seed)


def read_labels(path: Path) -> Any:
    """Read the labels from a program's .txt, .npz or .mat file."""
    if path.suffix == ".txt":
        text, _ = webencodings.decode(path.read_bytes(), "utf-8")
        return np.array(re.findall(r"[^\s,;]+", text), dtype=float)
    if path.suffix == ".npz":
        with np.load(path, allow_pickle=False) as file:
            return file["labels"].squeeze()
    return scipy.io.loadmat(path, spmatrix=False)["labels"].squeeze()
