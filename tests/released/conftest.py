import tarfile

import pytest


@pytest.fixture(scope="module")
def unpacked(request, tmp_path_factory):
    """The project that a test module's `RELEASED` folder holds."""
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(request.module.RELEASED / "project.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
