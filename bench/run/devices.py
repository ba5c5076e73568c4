"""Whether a run goes to the CPU or to a card."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

from imvc.bench.plugins.registered import Registered
from imvc.bench.run.machine import hardware
from imvc.methods.core.devices import device_name, resolve_device

log = logging.getLogger("imvc")
CPU = "cpu"


class Placement(NamedTuple):
    devices: list[str]
    hides_cards: bool
    """The CPU was chosen, so no library may open a card behind our back."""

    @property
    def cards(self) -> int:
        return sum(map(is_card, self.devices))


def is_card(device: str) -> bool:
    return device.startswith("cuda")


def place_here(requested: str, methods: Iterable[Registered]) -> Placement:
    """Resolve --device on this machine. A card that is not there is refused."""
    if requested == "auto" and not any(method.contract.takes("device") for method in methods):
        return Placement([CPU], hides_cards=False)  # such a method may use a card by itself
    devices = [resolve_device(name) for name in requested.split(",")]
    return Placement(devices, hides_cards=not any(map(is_card, devices)))


def place_on_cluster(requested: str) -> Placement:
    """Leave `auto` for each worker to resolve."""
    device = device_name(requested)
    return Placement([device], hides_cards=device == CPU)


def device_of(method: Registered, offered: str) -> str:
    """Return where a method runs when it is offered a device."""
    return offered if method.contract.takes("device") else CPU


def say_devices(devices: Iterable[str]) -> None:
    """Name the devices of this machine on which training is about to start."""
    names = [
        f"the {'GPU ' + device if is_card(device) else 'CPU'} ({hardware(device)})"
        for device in dict.fromkeys(devices)
    ]
    log.info("Training on %s.", " and ".join(names))


def place_one(requested: str, method: Registered) -> str:
    """Resolve --device for one method, and name the device."""
    device = place_here(requested, [method]).devices[0]
    say_devices([device_of(method, device)])
    return device
