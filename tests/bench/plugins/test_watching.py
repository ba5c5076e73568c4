"""Which of the files that a block touches count as its inputs."""

import os
from pathlib import Path

from imvc.bench.plugins.file_tracking import watching


def test_a_file_written_just_before_is_an_input_and_one_written_at_once_is_not():
    settings, output = Path("settings.txt").resolve(), Path("output.txt").resolve()
    for _ in range(10):
        settings.write_text("1")
        output.write_text("1")
        loaded = {}
        with watching(loaded, Path.cwd()):
            os.utime(output)  # unheard, like a write from C
            output.read_text()
            settings.read_text()
        assert list(loaded) == [settings]


def test_an_installed_command_is_no_input_though_its_environment_lies_in_the_project(monkeypatch):
    commands = Path(".venv/bin").resolve()
    commands.mkdir(parents=True)
    monkeypatch.setattr("imvc.bench.plugins.file_tracking._COMMANDS", commands)
    files = [commands / "bench", commands / "mine.sh"]
    for file in files:
        file.write_text("1")
    loaded = {}
    with watching(loaded, Path.cwd()):
        for file in files:
            file.read_text()
    assert list(loaded) == [commands / "mine.sh"]
