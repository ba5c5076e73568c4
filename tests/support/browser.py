"""A real browser that opens files, and reaches nothing else."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

needs_browser = pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("chromedriver")), reason="needs chromium"
)
_QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)
_UNFOLD = 'document.querySelectorAll("details").forEach((details) => (details.open = true))'
_CLIPPED = """
const edge = document.documentElement.clientWidth;
return [...document.querySelectorAll("body, table, td, th, img, pre")]
  .filter((x) => !x.closest(".scrolling:not(.fits), .picture"))
  .filter((x) => x.getBoundingClientRect().right > edge + 1 || x.scrollWidth > x.clientWidth + 2)
  .map((x) => x.tagName + " " + x.textContent.trim().slice(0, 40));
"""


@contextmanager
def browser():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in _QUIET.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as driver:
        yield driver


def show(driver, path, width, height=900):
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    driver.get(Path(path).resolve().as_uri())
    settle(driver)


def clipped(driver):
    """Unfold the page, and return what then lies beyond its edge or overflows its box."""
    driver.execute_script(_UNFOLD)
    settle(driver)
    return driver.execute_script(_CLIPPED)


def settle(driver):
    """Wait until the page has reacted to its new layout."""
    driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
