import re
import signal
import socket
import subprocess
from http.client import HTTPConnection

import pytest

from tests.builders import COMMAND, cli, digest, rival, run


@pytest.fixture
def start():
    started = []

    def starting(*arguments):
        process = subprocess.Popen([*COMMAND, "serve", "--port", "0", *arguments], stdout=subprocess.PIPE, text=True)
        started.append(process)
        port = int(re.match(r"Serving http://127\.0\.0\.1:(\d+)/", process.stdout.readline())[1])

        def get(path, **headers):
            connection = HTTPConnection("127.0.0.1", port, timeout=30)
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            return (
                response.status,
                response.getheader("Location") or response.getheader("Content-Type"),
                response.read(),
            )

        return process, get

    yield starting
    for process in started:
        process.kill()
        process.communicate()


def test_it_builds_aside_serves_like_a_static_host_and_tidies_up(published, start, tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    process, get = start("--root", published.root, "--prefix", "kernels")
    assert get("/")[:2] == get("/kernels")[:2] == (302, "/kernels/")
    assert get("/kernels/?q=a")[:2] == (200, "text/html; charset=utf-8")
    assert b"Primary measurement" in get(f"/kernels/runs/{digest(run())[7:]}")[2]
    assert "javascript" in get("/kernels/assets/home.js")[1]
    assert get("/kernels/SHA256SUMS")[1] == "text/plain; charset=utf-8"
    for path in ("/kernels/runs/", "/index.html", "/kernels/%00", f"/kernels/{'a' * 300}"):
        status, _, body = get(path)
        assert (status, b"There is no page at this address" in body) == (404, True)
    assert get("/kernels/", Host="example.com")[0] == 403
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 0
    assert (list((tmp_path / "scratch").iterdir()), (published.root / "site").exists()) == ([], False)


def test_it_serves_an_earlier_build_and_nothing_outside_it(published, start):
    published.build()
    _, get = start(published.root / "site")
    assert get("/catalog.json")[0] == 200
    outside = ("/../registry/registry.yaml", "/%2e%2e/registry/registry.yaml", f"/%2F{published.root.parent.name}")
    assert [get(path)[0] for path in outside] == [404] * 3


def test_what_stops_it_is_named(published):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("serve", "--root", published.root, "--port", taken.getsockname()[1])
    assert (result.exit_code, "is in use" in result.stderr) == (2, True)
    published.build("--no-site")
    result = cli("serve", published.root / "site")
    assert (result.exit_code, "holds no published pages" in result.stderr) == (2, True)
    published.write("stray.txt", "?")
    assert cli("serve", "--root", published.root, "--port", 0).exit_code == 1


def test_it_follows_edits_and_keeps_the_last_good_site(published, start):
    _, get = start("--root", published.root)
    documents = rival()
    page = f"/runs/{digest(documents[-1])[7:]}.html"
    assert get(page)[0] == 404
    published.add(*documents)
    assert get(page)[0] == 200
    published.write("stray.txt", "?")
    assert get(page)[0] == 200
