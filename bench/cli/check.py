"""The `bench check` command."""

import sys
from typing import Any

import click

from imvc.bench.cli import options


@click.command()
@click.argument("method")
@click.option("--set", multiple=True, metavar="KEY=VALUE", help="Change a parameter; repeatable.")
@click.option("--device", default="auto", metavar="NAME", help="auto, cpu, cuda or cuda:N [auto].")
def check(method: str, device: str, **flags: Any) -> None:
    """Try a method on small, easy data, and say whether it keeps the contract."""
    import pandas as pd

    from imvc.bench.commands.check import check_method
    from imvc.bench.plan.settings import distribute
    from imvc.bench.plugins.registry import find_method
    from imvc.bench.render.table import Caption, plain_table
    from imvc.bench.render.terminal import print_table
    from imvc.bench.run.hardware import place_one
    from imvc.datasets.errors import InputError

    found = find_method(method)
    if found.fault:
        raise InputError(found.fault)
    changes = distribute(options.given(flags).get("set", {}), [found])[found.name]
    device = place_one(device, found)
    verdicts = pd.DataFrame(list(check_method(found, changes, device))).rename(columns=str.title)
    print_table(plain_table(Caption(found.contract.title), verdicts, 1))
    sys.exit(int((verdicts["Result"] == "FAIL").any()))
