"""An index behind a password, a token or a signed query."""

import base64

import pytest

from tests.builders import cli

SECRET = "s3cr3t"
BASIC = f"Basic {base64.b64encode(f'me:{SECRET}'.encode()).decode()}"


@pytest.fixture
def private(published, serve, tmp_path, monkeypatch):
    """The server answers 401 unless the secret comes in one of the three ways."""
    monkeypatch.setenv("HOME", str(tmp_path))
    server = serve(published)
    server.headers = []

    def guard(handler):
        path, _, query = handler.path.removeprefix("/kernels/").partition("?")
        server.headers.append(handler.headers["Authorization"])
        if query != f"sig={SECRET}%2B&se=1" and server.headers[-1] not in (BASIC, f"Bearer {SECRET}"):
            return handler.reply(401)
        return handler.reply(200, (server.folder / path).read_bytes())

    server.faults[""] = guard
    return server


def write_netrc(tmp_path, text):
    (tmp_path / ".netrc").write_text(text)
    (tmp_path / ".netrc").chmod(0o600)


@pytest.mark.parametrize("way", ["query", "netrc", "token", "password"])
@pytest.mark.parametrize("secret", [SECRET, f"{SECRET}-expired"])
def test_each_way_works_and_shows_no_secret(private, tmp_path, monkeypatch, way, secret):
    url = {"query": f"{private.url}/?sig={secret}%2B&se=1", "password": private.url.replace("//", f"//me:{secret}@")}
    if way == "netrc":
        write_netrc(tmp_path, f"machine 127.0.0.1 login me password {secret}\n")
    if way == "token":
        monkeypatch.setenv("KERNELINDEX_TOKEN", f"{secret}\n")
    for words in (["show", "first", "--index"], ["search", "--format=json", "--index"], ["verify"]):
        result = cli(*words, url.get(way, private.url))
        assert (result.exit_code, SECRET in result.output) == (0 if secret == SECRET else 2, False)
        assert ("KERNELINDEX_TOKEN" in result.output, "--timeout" in result.output) == (secret != SECRET, False)
    cached = [file for file in (tmp_path / "cache").glob("*") if file.is_file()]
    assert bool(cached) == (secret == SECRET)
    assert not any(SECRET.encode() in file.read_bytes() for file in cached)


def test_a_token_for_the_usual_index_goes_to_no_other(private, monkeypatch):
    monkeypatch.setenv("KERNELINDEX_TOKEN", SECRET)
    monkeypatch.setenv("KERNELINDEX_INDEX", private.url.replace("http:", "https:"))
    assert (cli("search", "--index", private.url).exit_code, private.headers) == (2, [None])


def test_nothing_malformed_is_quoted(private, tmp_path, monkeypatch):
    write_netrc(tmp_path, f"machine 127.0.0.1 login me {SECRET}\n")
    results = [
        cli("search", "--index", url) for url in (private.url, f"http://me:{SECRET}/x@127.0.0.1:1/?sig={SECRET}")
    ]
    monkeypatch.setenv("KERNELINDEX_TOKEN", f"{SECRET}\n{SECRET}")
    results.append(cli("search", "--index", private.url))
    assert [(result.exit_code, SECRET in result.output) for result in results] == [(2, False)] * 3
