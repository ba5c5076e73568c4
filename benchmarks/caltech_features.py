"""Build caltech101_20_rebuilt.npz: HOG and GIST of the 2386 images of Caltech101-20.

    python benchmarks/caltech_features.py 101_ObjectCategories data/caltech101_20_rebuilt.npz

The images and their classes are Caltech-101's, by Fei-Fei, Fergus and Perona. The widths are those
of the two views that papers use. The real file's feature code is not known, so its values differ.
"""

from pathlib import Path

import click
import numpy as np
from PIL import Image
from scipy import fft

CLASSES = [
    *("Faces", "Leopards", "Motorbikes", "binocular", "brain", "camera", "car_side"),
    *("dollar_bill", "ferry", "garfield", "hedgehog", "pagoda", "rhino", "snoopy", "stapler"),
    *("stop_sign", "water_lilly", "windsor_chair", "wrench", "yin_yang"),
]
SIDE = 128
CELLS = 8
MARGIN = 16
SCALES, DIRECTIONS = 4, 8


def hog(image: np.ndarray) -> np.ndarray:
    """Return Felzenszwalb's HOG: 18 signed and 9 unsigned directions and 4 energies per cell."""
    dy, dx = np.gradient(image)
    direction = np.rint(np.arctan2(dy, dx) * 9 / np.pi).astype(int) % 18
    votes = np.hypot(dx, dy)[..., None] * (direction[..., None] == np.arange(18))
    centres = (np.arange(CELLS) + 0.5) * SIDE / CELLS
    share = np.maximum(0, 1 - abs(np.arange(SIDE) + 0.5 - centres[:, None]) * CELLS / SIDE)
    signed = share @ (share @ votes.reshape(SIDE, -1)).reshape(CELLS, SIDE, 18)
    unsigned = signed[..., :9] + signed[..., 9:]

    energy = np.pad((unsigned**2).sum(axis=-1), 1, mode="edge")
    blocks = energy[:-1, :-1] + energy[1:, :-1] + energy[:-1, 1:] + energy[1:, 1:]
    around = np.stack([blocks[i : i + CELLS, j : j + CELLS] for i in (0, 1) for j in (0, 1)])
    norms = np.sqrt(around + 1e-4)[..., None]
    signed = np.minimum(signed / norms, 0.2)
    unsigned = np.minimum(unsigned / norms, 0.2)
    texture = np.moveaxis(signed.sum(axis=-1), 0, -1) / np.sqrt(18)
    parts = [signed.sum(axis=0) / 2, unsigned.sum(axis=0) / 2, texture]
    return np.concatenate(parts, axis=-1).ravel()


def gabor_bank() -> tuple[np.ndarray, np.ndarray]:
    """Return the filters over the frequencies of a padded image, and each frequency's radius."""
    frequencies = fft.fftfreq(SIDE + 2 * MARGIN)
    fy, fx = np.meshgrid(frequencies, frequencies, indexing="ij")
    radius = np.hypot(fx, fy)
    angle = np.arctan2(fy, fx)
    filters = []
    for scale in range(SCALES):
        radial = 3.5 * (radius / (0.3 / 1.85**scale) - 1) ** 2
        for turn in np.arange(DIRECTIONS) * np.pi / DIRECTIONS:
            offset = (angle + turn + np.pi) % (2 * np.pi) - np.pi
            filters.append(np.exp(-radial - 2 * np.pi * offset**2))
    return np.array(filters, dtype=np.float32), radius


def gist(image: np.ndarray, bank: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """Return Oliva and Torralba's GIST: each filter's energy on a 4×4 grid, after whitening."""
    padded = np.pad(np.log1p(image), MARGIN, mode="symmetric")
    low_pass = np.exp(-((radius * SIDE) ** 2) * np.log(2) / 16)
    whitened = padded - fft.ifft2(fft.fft2(padded) * low_pass).real
    contrast = np.sqrt(abs(fft.ifft2(fft.fft2(whitened**2) * low_pass)))
    normalised = (whitened / (0.2 + contrast)).astype(np.float32)
    energy = abs(fft.ifft2(fft.fft2(normalised) * bank))[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
    return energy.reshape(len(bank), 4, SIDE // 4, 4, SIDE // 4).mean(axis=(2, 4)).ravel()


def as_bytes(rows: list[np.ndarray]) -> np.ndarray:
    """Round to 256 levels, which keep the file small and are far finer than the features' noise."""
    values = np.array(rows)
    return np.rint(255 * values / values.max()).astype(np.uint8)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
def main(folder: Path, out: Path) -> None:
    files = {name: sorted((folder / name).glob("*.jpg")) for name in CLASSES}
    if lacking := [name for name, own in files.items() if not own]:
        raise click.UsageError(
            f"{folder} has no images of {lacking[0]}. Name 101_ObjectCategories."
        )
    if out.exists():
        raise click.UsageError(f"{out} exists. Move it away, or name another file.")
    bank, radius = gabor_bank()
    hogs, gists, labels = [], [], []
    for label, own in enumerate(files.values()):
        for path in own:
            grey = Image.open(path).convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
            image = np.asarray(grey, dtype=float)
            hogs.append(hog(image))
            gists.append(gist(image, bank, radius))
            labels.append(label)
    out.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(out, view_0=as_bytes(hogs), view_1=as_bytes(gists), labels=labels)


if __name__ == "__main__":
    main()
