"""Run the command line, for `python -m imvc.bench`."""

from imvc.bench.cli import main

if __name__ == "__main__":
    main(prog_name="bench")
