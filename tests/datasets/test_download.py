import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from toys import bench, write_like

from imvc.bench import Study, list_runs
from imvc.datasets import InputError, load_dataset
from imvc.datasets.catalogue import CATALOGUE, Source
from imvc.datasets.locating import git_blob_id


@pytest.fixture
def serve(monkeypatch):
    """Points the catalogue's landuse_21 at a loopback server, and returns the requests it gets."""
    write_like(CATALOGUE["landuse_21"], Path("served/file.mat"))
    monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
    content, requests = Path("served/file.mat").read_bytes(), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(404 if self.path == "/absent" else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            bodies = {"/whole": content, "/cut": content[:100_000], "/other": content[::-1]}
            bodies["/flaky"] = content if len(requests) > 1 else b""
            self.wfile.write(bodies.get(self.path, b""))

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def point_at(path, check="sha256"):
        digests = {"sha256": hashlib.sha256(content).hexdigest(), "git_blob": git_blob_id(content)}
        url = f"http://127.0.0.1:{server.server_port}{path}"
        source = Source(["LandUse-21.mat"], url, **{check: digests[check]})
        monkeypatch.setitem(
            CATALOGUE, "landuse_21", replace(CATALOGUE["landuse_21"], files=[source])
        )
        monkeypatch.setenv("BENCH_OFFLINE", "0")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        return requests

    yield point_at
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("check", ["sha256", "git_blob"])
def test_a_file_is_downloaded_once(serve, check):
    requests = serve("/whole", check)
    assert "100%" in bench("data fetch landuse_21").stderr
    assert load_dataset("landuse_21").view_dims == (59, 40)
    assert requests == ["/whole"]
    assert [path.name for path in Path("data").iterdir()] == ["LandUse-21.mat"]


def test_only_a_fetch_changes_the_default_datasets(serve):
    def default():
        return set(list_runs(Study(methods="random", rates=0.5, seeds=0))["dataset"])

    requests = serve("/whole")
    load_dataset("landuse_21")
    assert default() == {"noisy_digits"}
    bench("data fetch landuse_21")
    assert default() == {"landuse_21"} and requests == ["/whole"]


@pytest.mark.parametrize("check", ["sha256", "git_blob"])
@pytest.mark.parametrize("path", ["/absent", "/cut", "/other"])
def test_a_bad_download_leaves_no_file(serve, path, check):
    serve(path, check)
    with pytest.raises(InputError, match="the download failed"):
        load_dataset("landuse_21")
    assert not list(Path("cache").iterdir())


def test_a_download_is_tried_again_and_others_may_read_it(serve):
    requests = serve("/flaky")
    assert load_dataset("landuse_21").n_samples == 2100 and len(requests) == 2
    assert Path("cache/LandUse-21.mat").stat().st_mode == Path("served/file.mat").stat().st_mode


def test_a_second_source_serves_when_the_first_fails(serve, monkeypatch):
    requests, entry = serve("/absent"), CATALOGUE["landuse_21"]
    (source,) = entry.files
    source = replace(source, mirror=source.url.replace("/absent", "/whole"))
    monkeypatch.setitem(CATALOGUE, "landuse_21", replace(entry, files=[source]))
    assert load_dataset("landuse_21").n_samples == 2100 and requests[-1] == "/whole"


def test_offline_asks_no_server(serve):
    requests = serve("/whole")
    assert "downloads are off" in bench("data fetch landuse_21 --offline", code=2).stderr
    assert not requests


def test_one_dataset_that_cannot_be_had_keeps_no_other_away(serve):
    serve("/whole")
    assert "no direct link" in bench("data fetch noisy_mnist landuse_21", code=2).stderr
    assert Path("data/LandUse-21.mat").exists()


def test_git_blob_id_is_gits():
    assert git_blob_id(b"hello\n") == "ce013625030ba8dba906f756967f9e9ca394464a"
