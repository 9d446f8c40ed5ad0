"""Real SSH keys, and signatures made apart from the package."""

import base64
import hashlib
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import rfc8785

from tests.builders import digest

ROWS = {
    "runner-a": {"role": "runner", "operator": "Lab One"},
    "runner-b": {"role": "runner", "operator": "Lab Two"},
    "runner-c": {"role": "runner", "operator": "lab-one"},
    "helper": {"role": "contributor"},
}


@dataclass(frozen=True)
class Key:
    file: Path

    @staticmethod
    def generate(file, key_type="ed25519", passphrase=""):
        size = ["-b", "2048"] if key_type == "rsa" else []
        subprocess.run(["ssh-keygen", "-q", "-t", key_type, *size, "-N", passphrase, "-C", "", "-f", file], check=True)
        return Key(file)

    @property
    def public(self):
        return self.file.with_suffix(".pub").read_text().strip()

    def signature_of(self, document, namespace="kernelindex-attestation"):
        payload = rfc8785.dumps(
            {
                "_type": "https://in-toto.io/Statement/v1",
                "subject": [{"name": "run", "digest": {"sha256": document["spec"]["runDigest"][7:]}}],
                "predicateType": "urn:kernelindex-registry:attestation:v1",
                "predicate": document["spec"],
            }
        )
        message = b"DSSEv1 28 application/vnd.in-toto+json %d %s" % (len(payload), payload)
        command = ["ssh-keygen", "-Y", "sign", "-n", namespace, "-f", self.file]
        return subprocess.run(command, input=message, capture_output=True, check=True).stdout

    def signature_file(self, beside):
        return beside.with_suffix(f".{hashlib.sha256(base64.b64decode(self.public.split()[1])).hexdigest()[:12]}.sig")

    def sign(self, registry, document):
        file = self.signature_file(registry.file_of(document))
        file.write_bytes(self.signature_of(document))
        return file


def list_signers(registry, keys, **changes):
    """A change is of the row whose handle is its name, with `-` for `_`. None leaves the row out."""
    rows = {name: {"handle": name, "key": keys[name].public, "status": "active", **row} for name, row in ROWS.items()}
    for name, change in changes.items():
        name = name.replace("_", "-")
        rows[name] = change and rows.get(name, {"handle": name, "key": keys[name].public, "status": "active"}) | change
    registry.write("signers.yaml", json.dumps({"signers": list(filter(None, rows.values()))}, indent=1))


def attested(registry, keys, document, by=None):
    """Stored and signed by hand, by default with its author's key."""
    registry.place(document)
    keys[by or document["spec"]["author"]].sign(registry, document)
    return digest(document)
