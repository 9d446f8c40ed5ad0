"""The client against a real server on the loopback address."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

from kernelindex import Index, SetupError
from tests.builders import SHUFFLENET, basics, cli, real_data, report, rival, run


def cached():
    return sorted(path.read_bytes() for path in Path("cache").glob("*") if path.is_file())


def files_of(registry, word):
    return sorted(entry["file"] for entry in registry.published("catalog.json")["operations"] if word in entry["name"])


def test_a_search_fetches_the_catalog_and_its_operation_and_then_only_revalidates(seeded, serve):
    server = serve(seeded)
    first = cli("search", "shufflenet", "--index", server.url, "--format", "json")
    assert server.asked == ["catalog.json", *files_of(seeded, "shufflenet")]
    server.asked.clear()
    again = cli("search", "shufflenet", "--index", f"{server.url}/index.json", "--format", "json")
    assert (server.asked, server.statuses[-1], again.stdout) == (["catalog.json"], 304, first.stdout)
    assert again.stdout == cli("search", "shufflenet", "--root", seeded.root, "--format", "json").stdout
    cli("search", "shufflenet", "--index", server.url, "--no-cache")
    assert server.statuses[-2:] == [200, 200]


def test_the_flashinfer_index(registry, serve):
    registry.do("import", "kernelindex", real_data("kernelindex-export/catalog-flashinfer.jsonl.zst"))
    server = serve(registry)
    with Index(server.url) as index:
        answer = index.search("rms_norm", gpu="b200", dtype="bfloat16", axes={"hidden_size": 4096})
    assert {match.operation.name for match in answer.matches} == {"rmsnorm-h4096", "fused-add-rmsnorm-h4096"}
    assert sorted(server.asked) == ["catalog.json", *files_of(registry, "rmsnorm-h4096")]


def test_the_kernelbench_index(registry, serve):
    if not (checkout := os.environ.get("KERNELBENCH_CHECKOUT")):
        pytest.skip("needs KERNELBENCH_CHECKOUT, the path of a clone of KernelBench")
    registry.do("import", "kernelbench", checkout, "--commit", "423217d9")
    server = serve(registry)
    assert cli("search", "shufflenet", "--gpu", "h100", "--index", server.url).exit_code == 0
    assert (len(server.asked), sorted(server.asked)) == (3, ["catalog.json", *files_of(registry, "shufflenet")])


def wrong_byte(handler):
    return handler.reply(200, handler.body.replace(b"13500000", b"13400000"), {"ETag": '"wrong"'})


FAULTS = {
    "404": (lambda handler: handler.reply(404), "missing-file", "404"),
    "403": (lambda handler: handler.reply(403), "unreachable", "403"),
    "503": (lambda handler: handler.reply(503), "unreachable", "tried 3 times"),
    "cut off": (
        lambda handler: handler.reply(200, handler.body[:99], {"Content-Length": len(handler.body), "ETag": '"a"'}),
        "unreachable",
        "cut off",
    ),
    "cut off unseen": (lambda handler: handler.reply(200, handler.body[:99]), "checksum-mismatch", "checksum"),
    "hung up": (lambda handler: True, "unreachable", "cut off"),
    "time-out": (lambda handler: handler.server.done.wait(), "unreachable", "no answer for 0.5 s"),
    "wrong checksum": (wrong_byte, "checksum-mismatch", "checksum"),
    "loop": (lambda handler: handler.reply(302, headers={"Location": handler.path}), "unreachable", "redirects"),
}


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.parametrize("part", ["operations/", "runs/"])
def test_a_fault_is_a_clear_error_and_leaves_no_bad_cache_entry(seeded, serve, name, part):
    server, (fault, code, words) = serve(seeded), FAULTS[name]
    command = ("search", "shufflenet") if part == "operations/" else ("show", SHUFFLENET)
    command += ("--index", server.url, "--timeout", 0.5 if name == "time-out" else 60)
    cli("show", "00000000", "--index", server.url)
    before = cached()
    server.faults[part] = fault
    failed = report(*command)
    assert (failed.exit_code, failed.only["code"], words in failed.only["message"]) == (2, code, True)
    assert failed.only["path"].startswith(f"{server.url}/{part}")
    assert sum(part in path for path in server.asked) <= (6 if name == "loop" else 3)
    assert cached() == before
    server.faults.clear()
    assert "13.5 ms" in cli(*command[:-1], 60).stdout


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        (None, "no-index", "404"),
        (b'{"formatVersion": 1, "oper', "bad-index", "cut off"),
        (b"<!doctype html><title>Sign in</title>", "bad-index", "a web page"),
        (b"[]", "bad-index", "no formatVersion"),
        (b'{"formatVersion": 1}', "bad-index", "has no `generator`"),
        (b'{"formatVersion": 2}', "newer-format", "formatVersion 2"),
        pytest.param(b"[" * 100_000, "bad-index", "not JSON", id="deep"),
    ],
)
def test_a_bad_catalog_is_named_and_never_cached(seeded, serve, body, code, words):
    server = serve(seeded)
    server.faults["catalog"] = lambda handler: handler.reply(200 if body else 404, body or b"", {"ETag": '"a"'})
    failed = report("search", "--index", server.url)
    assert (failed.exit_code, failed.only["code"], words in failed.only["message"], cached()) == (2, code, True, [])


def test_a_passing_fault_compression_and_a_redirect_are_taken_in_stride(seeded, serve):
    server, statuses = serve(seeded), [503, 429]
    server.faults["catalog"] = lambda handler: statuses and handler.reply(statuses.pop())
    server.faults["operations"] = lambda h: h.body and h.reply(200, gzip.compress(h.body), {"Content-Encoding": "gzip"})
    server.faults["/old/"] = lambda h: h.reply(301, headers={"Location": h.path.replace("/old/", "/kernels/")})
    with Index(server.url.replace("kernels", "old")) as index:
        assert len(index.search("softplus").matches) == 2


@pytest.mark.parametrize("question", ["search", "run", "groups"])
def test_an_index_that_is_published_anew_between_two_requests(published, serve, question):
    server = serve(published)
    with Index(server.url) as index:
        published.add(*rival(mean=500))
        published.build()
        assert index.catalog.counts.runs == 1
        if question == "search":
            assert index.search("scale").matches[0].run.name == "rival-run"
        elif question == "run":
            assert index.run("first").rank == 2
        else:
            assert len(index.groups()[0].runs) == 2
        assert index.catalog.counts.runs == 2


def test_a_proxy_s_stale_copy_is_asked_past(registry, serve):
    registry.add(*basics(), run())
    server = serve(registry)
    stale = (server.folder / "catalog.json").read_bytes()
    registry.add(*rival(mean=500))
    registry.build()
    server.faults["catalog"] = lambda h: h.headers["Cache-Control"] != "no-cache" and h.reply(200, stale)
    with Index(server.url) as index:
        assert index.search("scale").matches[0].run.value == 500


def test_refresh(published, serve):
    with Index(serve(published).url) as index:
        assert index.search().matches[0].ranked_count == 1
        published.add(*rival())
        published.build()
        assert index.search().matches[0].ranked_count == 1
        index.refresh()
        assert index.search().matches[0].ranked_count == 2


def test_a_damaged_or_unwritable_cache_is_only_slower(seeded, serve):
    command = ("search", "softplus", "--index", serve(seeded).url)
    expected = cli(*command).stdout
    for file in filter(Path.is_file, Path("cache").iterdir()):
        file.write_bytes(file.read_bytes().replace(b"Softplus", b"Softminus"))
    assert cli(*command).stdout == expected
    Path("cache").rename("moved")
    Path("cache").write_text("in the way")
    assert cli(*command).stdout == expected


def test_a_password_is_sent_but_never_shown_and_a_catalog_cannot_name_other_paths(seeded, serve):
    server = serve(seeded)
    server.faults["operations"] = lambda h: h.reply(403 if h.headers["Authorization"] == "Basic bWU6c2VjcmV0" else 401)
    with Index(server.url.replace("//", "//me:secret@")) as index, pytest.raises(SetupError, match="403") as failure:
        index.search("lstm")
    assert "secret" not in str(failure.value)
    catalog = seeded.published("catalog.json")
    catalog["operations"][0]["digest"] = "../../private"
    (server.folder / "catalog.json").write_text(json.dumps(catalog))
    assert report("search", "--index", server.url).codes() == ["bad-index"]


def test_verify_over_http_and_across_a_new_publication(published, serve):
    server = serve(published)
    published.add(*rival())

    def publish_anew(handler):
        del server.faults["index.json"]
        shutil.copytree(published.root / "next", server.folder, dirs_exist_ok=True)

    assert published.do("build", "--out", published.root / "next").exit_code == 0
    server.faults["index.json"] = publish_anew
    verified = report("verify", server.url)
    assert (verified["findings"], verified["counts"]["runs"], cached()) == ([], 2, [])
    server.faults["runs/"] = lambda handler: handler.reply(503)
    assert report("verify", server.url).exit_code == 2
