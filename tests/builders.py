"""Small manifests and whole registries for tests."""

import copy
import hashlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import rfc8785
from click.testing import CliRunner

from kernelindex.bench.processes.confinement import why_unavailable
from kernelindex.cli import main
from kernelindex.format.published.index import Implementation, Run

PROJECT = Path(__file__).parent.parent
RECORDS = PROJECT / "tests" / "reference-records"
SHUFFLENET = "sha256:375d3e133b9677754bff968321deeac251210bb097c6c30cd73d24be5d9a4fef"
COMMAND = [sys.executable, "-m", "kernelindex"]

NOT_CONFINABLE = why_unavailable()
needs_confinement = pytest.mark.skipif(bool(NOT_CONFINABLE), reason=f"needs confinement: {NOT_CONFINABLE}")


def real_data(path):
    found = Path(os.environ.get("KERNELINDEX_TEST_DATA", PROJECT.parent / "shared" / "data")) / path
    if not found.exists():
        pytest.skip(f"needs {path} in the folder that KERNELINDEX_TEST_DATA names")
    return found


def sha256(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def digest(document):
    """Computed apart from the package, for a document that is already normalised."""
    return sha256(rfc8785.dumps({key: document[key] for key in ("apiVersion", "kind", "spec")}))


def manifest(kind, name, spec, labels=None):
    version = "kernelindex-registry/v1" if kind in ("Attestation", "Correction") else "kernelindex.dev/v1alpha1"
    metadata = {"name": name, **({"labels": labels} if labels else {})}
    spec = {key: value for key, value in spec.items() if value is not None}
    return copy.deepcopy({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec})


def operation(name="scale", **spec):
    tensor = {"shape": ["rows", "width"], "dtype": "fp16"}
    axes = {
        "rows": {"role": "variable", "type": "integer", "minimum": 1, "maximum": 4096},
        "width": {"role": "constant", "type": "integer", "value": 64},
    }
    base = {
        "family": "elementwise",
        "axes": axes,
        "inputs": [{"name": "x", "tensor": tensor}, {"name": "alpha", "scalar": {"dtype": "fp32"}}],
        "outputs": [{"name": "out", "tensor": tensor}],
        "semantics": {"expression": name, "mutation": "none", "determinism": "deterministic"},
    }
    return manifest("OperationSpec", name, base | spec)


def workload(name="rows-8", of=None, **spec):
    base = {
        "operationSpecDigest": digest(of or operation()),
        "axes": {"rows": 8},
        "tensors": {"x": {"shape": [8, 64], "dtype": "fp16"}},
        "correctness": {"comparator": "allclose", "requiredMatchedRatio": 0.99},
    }
    return manifest("WorkloadCase", name, base | spec)


def implementation(name="fast", of=None, labels=None, **spec):
    base = {
        "projectRevision": {},
        "operation": {"specDigest": digest(of or operation())},
        "callable": {"language": "cuda", "symbol": name},
        "support": {"hardwareArchitectures": ["sm_90"], "dtypes": ["fp16"]},
        "licensing": {"declared": "MIT"},
    }
    return manifest("ImplementationRevision", name, base | spec, labels)


def protocol(name="events", **spec):
    base = {"harness": {"name": "bench"}, "measurement": {"timer": "cuda_events", "primaryStatistic": "mean"}}
    return manifest("BenchmarkProtocol", name, base | spec)


def environment(name="h100", **spec):
    base = {"hardware": {"vendor": "nvidia", "product": "NVIDIA H100", "architecture": "sm_90"}, "software": {}}
    return manifest("ExecutionEnvironment", name, base | spec)


def project(name="kernels"):
    return manifest("SoftwareProject", name, {"name": name.title()})


def timing(mean=1000, **statistics):
    return {"primaryStatistic": "mean", "latencyNs": {"mean": mean, **statistics}}


def run(name="first", mean=1000, by=None, on=None, **spec):
    base = {
        "implementationDigest": digest(by or implementation()),
        "workloadDigest": digest(on or workload()),
        "protocolDigest": digest(protocol()),
        "environmentDigest": digest(environment()),
        "observedAt": "2026-01-01T00:00:00.000Z",
        "status": "passed",
        "timing": timing(mean),
    }
    return manifest("BenchmarkRun", name, base | spec)


def correction(target, replacement=None, reason="Wrong."):
    spec = {
        "targetDigest": digest(target),
        "replacementDigest": replacement and digest(replacement),
        "reason": reason,
        "author": "maintainer",
        "createdAt": "2026-02-01T00:00:00Z",
    }
    return manifest("Correction", "fix", spec)


def attestation(of=None, rerun=None, author="runner-a", type="controlled_rerun", **spec):
    base = {
        "runDigest": digest(of or run()),
        "type": type,
        "author": author,
        "body": "Ran it.",
        "createdAt": "2026-02-01T00:00:00Z",
        "rerunDigest": rerun and digest(rerun),
    }
    return manifest("Attestation", "said", base | spec)


def basics():
    """All that `run()` cites."""
    return [operation(), workload(), implementation(), protocol(), environment()]


def rival(name="rival", mean=2000, labels=None, **spec):
    """Another implementation, and its run."""
    kernel = implementation(name, labels=labels)
    return [kernel, run(f"{name}-run", mean, by=kernel, **spec)]


def stored_artifact(data):
    return {"uri": f"kernelindex:artifact/{sha256(data)}", "digest": sha256(data)}


def snapshot(folder):
    """Every file and folder below, but Git's own."""
    paths = (path for path in folder.rglob("*") if ".git" not in path.relative_to(folder).parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None for path in paths}


def git(folder, *arguments, date="2026-03-01T12:00:00Z"):
    environ = os.environ | {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    done = subprocess.run(["git", *map(str, arguments)], cwd=folder, env=environ, capture_output=True, check=True)
    return done.stdout.decode().strip()


def commit(folder, date="2026-03-01T12:00:00Z"):
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", "Change", date=date)
    return git(folder, "rev-parse", "HEAD")


def cli(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)


class Report(dict):
    """A command's JSON output, with its exit code."""

    exit_code = None

    def codes(self, severity="error"):
        return sorted(finding["code"] for finding in self["findings"] if finding["severity"] == severity)

    @property
    def outcome(self):
        """The gate's verdict, with the codes that explain it."""
        reasons = self.codes() or sorted({concern["code"] for concern in self["concerns"]})
        assert self.exit_code == (self["verdict"] == "fail")
        return (self["verdict"], *reasons)

    @property
    def only(self):
        (finding,) = self["findings"]
        return finding


def report(*arguments, stdin=None):
    result = cli(*arguments, "--format", "json", stdin=stdin)
    found = Report(json.loads(result.stdout))
    found.exit_code = result.exit_code
    for finding in found["findings"]:
        assert all(finding[field] for field in ("code", "path", "line", "column", "message", "hint")), finding
    return found


@dataclass
class Registry:
    root: Path

    def do(self, *arguments, stdin=None):
        return report(*arguments, "--root", self.root, stdin=stdin)

    def offer(self, *documents, options=()):
        return self.do("add", "-", *options, stdin=json.dumps(documents, indent=1))

    def add(self, *documents):
        result = self.offer(*documents)
        assert result.exit_code == 0, result["findings"]
        return result

    def write(self, path, content):
        file = self.root / "registry" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def place(self, *documents, of=None):
        """Store files by hand, as a pull request can, past the checks of `add`."""
        partition = f"operations/by-hand-{digest(of or operation())[7:19]}"
        shared = {"BenchmarkProtocol": "protocols", "ExecutionEnvironment": "environments"}
        within = {"ImplementationRevision": "implementations", "BenchmarkRun": "runs", "Correction": "corrections"}
        within["Attestation"] = "attestations"
        for document in documents:
            kind, suffix = document["kind"], digest(document)[7:19]
            folder = shared.get(kind) or f"{partition}/{within.get(kind, 'workloads')}"
            path = f"{folder}/{document['metadata']['name']}-{suffix}.json"
            if kind == "OperationSpec":
                path = f"operations/by-hand-{suffix}/operation.json"
            self.write(path, json.dumps(document, indent=1))

    def place_artifact(self, data):
        return self.write(f"artifacts/{sha256(data)[7:9]}/{sha256(data)[7:]}", data)

    def file_of(self, document):
        (path,) = (self.root / "registry").rglob(f"*-{digest(document)[7:19]}.????")
        return path

    def git(self, *arguments):
        return git(self.root, *arguments)

    def check(self, *options):
        """The gate on everything in the working folder."""
        self.git("add", "--all")
        return self.do("check", "--staged", *options)

    def edit(self, path, old, new):
        file = self.root / "registry" / path
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def take_down(self, *digests):
        with (self.root / "registry" / "registry.yaml").open("a") as settings:
            settings.write(f"removed: {json.dumps([{'digest': one, 'reason': 'A leak.'} for one in digests])}\n")

    def clone(self, folder, *options):
        git(self.root, "clone", "--quiet", *options, self.root.as_uri(), folder)
        return Registry(folder)

    def build(self, *options):
        result = self.do("build", *options)
        assert result.exit_code == 0, result["findings"]
        return self.published("index.json")

    def published(self, path):
        return json.loads((self.root / "site" / path).read_bytes())

    def dossier(self, document):
        return self.published(f"runs/{digest(document)[7:]}.json")


def ranked_run(name, value, interval=None, kernel=None, at="2026-01-01T00:00Z", disputed=False, impossible=False):
    """A run as an index publishes it."""
    by = Implementation(name, name, name, name, None, None, "cuda", None, baseline=False, kernel=kernel or name)
    trust = {"evidence": "reported", "stale": False, "disputed": disputed, "impossible": impossible}
    rest = {"deployable": False, "correctness_checked": True, "published_at": None, "source": None, "caveat": None}
    return Run(name, name, name, by, "passed", 1, (), value, interval, None, observed_at=at, **trust, **rest)
