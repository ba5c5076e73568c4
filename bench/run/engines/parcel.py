"""Pack runs and their methods, to send them to another process or machine."""

import os
from collections.abc import Iterable
from contextlib import chdir
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple

from imvc.bench.plan.run_spec import RunSpec
from imvc.bench.plugins.references import parse_reference
from imvc.bench.plugins.registered import Registered
from imvc.bench.plugins.registry import find_method
from imvc.bench.plugins.source_scanning import project_files
from imvc.methods.adapters.outside import Outside


class Address(NamedTuple):
    """Where a method is found. A plugin's class does not pickle, so each worker finds it again."""

    reference: str
    folder: Path
    """The folder to which `reference` is relative, and in which the method runs."""

    @classmethod
    def of(cls, method: Registered) -> "Address":
        """Return a method's address, relative to the working folder."""
        return cls(method.reference or method.name, Path.cwd())


@cache
def method_at(address: Address) -> Registered:
    """Load the method at an address, once per process."""
    with chdir(address.folder):
        return find_method(address.reference)


class Parcel(NamedTuple):
    """A run in a form that pickles: its method is replaced by the method's address."""

    address: Address
    typed: str
    """The method as the user named it, for the record."""
    name: str
    run_id: str
    spec: RunSpec

    @classmethod
    def of(cls, spec: RunSpec) -> "Parcel":
        """Pack a run, without its method and without the parameters that are defaults."""
        settings = spec.settings
        method = settings.method
        defaults = method.contract.defaults
        changed = {k: value for k, value in settings.params.items() if value is not defaults[k]}
        bare = replace(settings, method=None, params=changed)  # type: ignore[arg-type]
        return cls(
            Address.of(method),
            method.reference,
            method.name,
            spec.run_id,
            replace(spec, settings=bare),
        )

    def unpack(self) -> RunSpec:
        """Load the method, and rebuild the run. Raise a RuntimeError if its id has changed."""
        method = replace(method_at(self.address), reference=self.typed, name=self.name)
        bare = self.spec.settings
        settings = replace(bare, method=method, params=method.contract.defaults | bare.params)
        spec = replace(self.spec, settings=settings)
        if spec.run_id != self.run_id and not method.fault:
            raise RuntimeError(
                f"the worker found another version of {self.typed or method.name}. Run the study "
                "again if it was edited; on a cluster, install the same versions everywhere"
            )
        return spec


class Bundle(NamedTuple):
    """A method with the files that it uses, for a machine that lacks them.

    The project's other files are sent empty. A run that opens such a file says so in its record,
    and is sent again with the real one. So no file is sent that the method does not use.
    """

    reference: str
    """An absolute path to a plugin's file, or else a name."""
    folder: PurePath
    """The command's working folder."""
    files: dict[PurePath, tuple[bytes, int]]
    """Absolute path → contents and mode."""

    @classmethod
    def of(cls, method: Registered, asked_for: Iterable[Path] = ()) -> "Bundle":
        """Pack a method's files, with those that a worker has asked for."""
        if method.entry is None:  # it is installed
            return cls(Address.of(method).reference, Path.cwd(), {})
        home, reference = method.entry
        used = {*method.sources, *method.loaded, *method.mentioned, *asked_for}
        is_watched = not issubclass(method.contract.factory, Outside)
        others = {*project_files(home), *project_files(Path.cwd())} if is_watched else set()
        files: dict[PurePath, tuple[bytes, int]] = dict.fromkeys(others, (b"", 0o644))
        for path in filter(Path.is_file, used):
            files[Path(os.path.normpath(path))] = path.read_bytes(), path.stat().st_mode
        if parse_reference(reference).is_path:
            reference = str(home / reference)
        return cls(reference, Path.cwd(), files)

    def unpack(self, mirror: Path) -> Address:
        """Write the files under `mirror` in their original layout, and return the address there."""

        def mirrored(path: PurePath) -> Path:
            """Return the place of an absolute path under the mirror."""
            return mirror.joinpath(*path.parts[1:])

        mirrored(self.folder).mkdir(parents=True)
        for name, (contents, mode) in self.files.items():
            path = mirrored(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents)
            path.chmod(mode)
        is_path = PurePath(self.reference).is_absolute()
        reference = str(mirrored(PurePath(self.reference))) if is_path else self.reference
        return Address(reference, mirrored(self.folder))
