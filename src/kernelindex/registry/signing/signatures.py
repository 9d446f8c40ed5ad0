"""Makes and verifies the signatures of attestations. All cryptography is ssh-keygen's."""

import base64
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

from kernelindex.format.digests import canonical_json, short
from kernelindex.format.findings import Finding, Place, SetupError
from kernelindex.format.kinds import ATTESTATION
from kernelindex.format.manifests import Manifest
from kernelindex.format.published.dossier import PublicKey, Signature
from kernelindex.format.published.paths import hex_of
from kernelindex.registry import layout
from kernelindex.registry.parallel import available_cores
from kernelindex.registry.signing.keys import MAX_SIGNATURE_BYTES, NAMESPACE, FormatError, read_signature
from kernelindex.registry.tree import Tree

PAYLOAD_TYPE = "application/vnd.in-toto+json"

_INSTALL = "Install OpenSSH 8.1 or later: on Debian and Ubuntu, the package openssh-client."
_SIGN_AGAIN = "Restore the file from Git; or, if it is new, delete it and sign with `kernelindex attest --key`."


# The bytes that are signed: an in-toto statement in DSSE's encoding. Their format must never change.


def statement(attestation: Manifest) -> bytes:
    return canonical_json(
        {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"name": "run", "digest": {"sha256": hex_of(attestation.spec["runDigest"])}}],
            "predicateType": "urn:kernelindex-registry:attestation:v1",
            "predicate": attestation.spec,
        }
    )


def signed_bytes(attestation: Manifest) -> bytes:
    payload = statement(attestation)
    return f"DSSEv1 {len(PAYLOAD_TYPE)} {PAYLOAD_TYPE} {len(payload)} ".encode() + payload


def envelope(attestation: Manifest, signatures: Sequence[Signature]) -> dict[str, Any]:
    """Return the DSSE envelope that holds an attestation's statement and its signatures."""
    entries = []
    for signature in signatures:
        encoded = base64.b64encode(signature.armour.encode()).decode()
        entries.append({"keyid": signature.key.fingerprint, "sig": encoded})
    return {
        "payloadType": PAYLOAD_TYPE,
        "payload": base64.b64encode(statement(attestation)).decode(),
        "signatures": entries,
    }


# Signs and verifies with ssh-keygen. If the program itself fails, that is a SetupError, not a bad signature.


def sign(message: bytes, key_file: Path) -> Signature:
    """Sign a message with a private key, or with the .pub of a key that ssh-agent holds. Raises SetupError."""
    place = Place(str(key_file))
    with tempfile.TemporaryDirectory(prefix="kernelindex-") as folder:
        # Signing a file leaves the terminal free for a passphrase or a request to touch the key.
        message_file = Path(folder, "message")
        signature_file = Path(folder, "message.sig")
        message_file.write_bytes(message)
        at_terminal = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
        streams = {"stdin": None, "stderr": None} if at_terminal else {"stdin": subprocess.DEVNULL}
        done = _ssh_keygen("-q", "-Y", "sign", "-n", NAMESPACE, "-f", key_file.absolute(), message_file, **streams)
        if done.returncode != 0 or not signature_file.is_file():
            _refuse_too_old()
            problem = f"ssh-keygen could not sign: {_error_output(done)}"
            hint = "Give a private key, or the .pub of one in ssh-agent. A passphrase needs a terminal or `ssh-add`."
            raise SetupError(place.error("signing-failed", problem, hint))
        try:
            return read_signature(signature_file.read_bytes(), str(key_file))
        except FormatError as error:
            problem = f"The signature is of no use: {error}."
            hint = "Sign with another key: `ssh-keygen -t ed25519` makes one."
            raise SetupError(place.error("signing-failed", problem, hint)) from None


def sign_with_agent(message: bytes, keys: Iterable[PublicKey]) -> Signature | None:
    """Sign with the first key that ssh-agent will use, or return None if it uses none. Raises SetupError."""
    for key in keys:
        with tempfile.TemporaryDirectory(prefix="kernelindex-") as folder:
            file = Path(folder, "key.pub")
            file.write_text(f"{key.type} {key.encoded}\n")
            try:
                return sign(message, file)
            except SetupError as failure:
                if failure.findings[0].code != "signing-failed":
                    raise
    return None


def verify_all(pairs: Sequence[tuple[bytes, Signature]], threads: int) -> list[bool]:
    """Say for each message whether its signature is valid, for the key inside that signature. Raises SetupError."""
    if not pairs:
        return []
    with tempfile.TemporaryDirectory(prefix="kernelindex-") as folder:

        def verify_pair(number: int) -> bool:
            message, signature = pairs[number]
            return _verify(message, signature, Path(folder, str(number)))

        pool = ThreadPoolExecutor(threads)
        try:
            return list(pool.map(verify_pair, range(len(pairs))))
        finally:
            pool.shutdown(cancel_futures=True)


def _verify(message: bytes, signature: Signature, scratch_file: Path) -> bool:
    # This checks only the signature, even that of an unlisted key. signers.yaml says whose key it is.
    scratch_file.write_bytes(signature.armour.encode())
    done = _ssh_keygen("-Y", "check-novalidate", "-n", NAMESPACE, "-s", scratch_file, input=message)
    if done.returncode == 0 and done.stdout.startswith(b"Good "):
        return signature.key.fingerprint.encode() in done.stdout
    if b"Could not verify signature" in done.stdout:
        return False
    _refuse_too_old()
    problem = f"ssh-keygen could not check this signature: {_error_output(done)}"
    hint = "Check that `ssh-keygen` works here."
    raise SetupError(Place(signature.path).error("no-ssh-keygen", problem, hint))


def _refuse_too_old() -> None:
    # ssh-keygen has no option that prints its version, but its usage lists what it can do.
    done = _ssh_keygen("-Y", stdin=subprocess.DEVNULL)
    output = (done.stdout + done.stderr).lower()
    if b"usage" in output and b"check-novalidate" not in output:
        message = "This ssh-keygen is too old to make or check signatures."
        raise SetupError(Place("ssh-keygen").error("no-ssh-keygen", message, _INSTALL))


def _ssh_keygen(*arguments: str | Path, **streams: Any) -> subprocess.CompletedProcess[bytes]:
    streams.setdefault("stdout", subprocess.PIPE)
    streams.setdefault("stderr", subprocess.PIPE)
    try:
        return subprocess.run(["ssh-keygen", *arguments], **streams)
    except FileNotFoundError:
        message = "ssh-keygen was not found, and signatures need it."
        raise SetupError(Place("ssh-keygen").error("no-ssh-keygen", message, _INSTALL)) from None


def _error_output(done: subprocess.CompletedProcess[bytes]) -> str:
    """Return ssh-keygen's error output on one line, or its exit status if there is none."""
    stderr = (done.stderr or b"").decode(errors="replace")
    words = stderr.replace("@", " ").split()  # It draws a box of @ signs around some warnings.
    if not words:
        return f"it exited with {done.returncode}."
    return " ".join(words)[:500]


# Loads signature files, and verifies each against the attestation that its name points to.


@dataclass
class Signatures:
    by_path: dict[str, tuple[str, Signature]] = field(default_factory=dict)
    """The signatures that verify, each with its attestation's digest, ordered by path."""
    refused: set[str] = field(default_factory=set)
    """The short digests of attestations that have a bad signature."""
    findings: list[Finding] = field(default_factory=list)

    def by_attestation(self) -> dict[str, dict[str, Signature]]:
        """Return the signatures by attestation and then by fingerprint. Only a key's first one counts."""
        found: dict[str, dict[str, Signature]] = {}
        for digest, signature in self.by_path.values():
            by_fingerprint = found.setdefault(digest, {})
            by_fingerprint.setdefault(signature.key.fingerprint, signature)
        return found


def load_signatures(
    tree: Tree, paths: Sequence[str], manifests: Iterable[Manifest], excused: Collection[str], known: Signatures
) -> Signatures:
    """Read and verify the signature files at `paths`. What `known` holds is not verified again.

    `excused` holds the short digests of attestations that may be missing.
    """
    loaded = Signatures()
    attestations: dict[str, list[Manifest]] = defaultdict(list)
    for manifest in manifests:
        if manifest.kind == ATTESTATION:
            attestations[short(manifest.digest)].append(manifest)
    readable = []
    trials = []
    for path in paths:
        if found := _read_signature_file(tree, path, attestations, excused, loaded):
            readable.append(found)
            suffix, signature = found
            # Two digests may share a suffix, so a signature is tried on each.
            trials += [(manifest, signature) for manifest in attestations[suffix]]

    verified = set(known.by_path.values())
    new = [(manifest, signature) for manifest, signature in trials if (manifest.digest, signature) not in verified]
    results = verify_all([(signed_bytes(manifest), signature) for manifest, signature in new], available_cores())
    verified.update((manifest.digest, signature) for manifest, signature in compress(new, results))
    for manifest, signature in trials:
        if (manifest.digest, signature) in verified:
            loaded.by_path[signature.path] = (manifest.digest, signature)

    for suffix, signature in readable:
        if signature.path not in loaded.by_path:
            message = "The signature does not verify: it was not made over this attestation."
            loaded.findings.append(Place(signature.path).error("bad-signature", message, _SIGN_AGAIN))
            loaded.refused.add(suffix)
    return loaded


def _read_signature_file(
    tree: Tree, path: str, attestations: Collection[str], excused: Collection[str], loaded: Signatures
) -> tuple[str, Signature] | None:
    """Return the short digest in a signature file's name, and the signature.

    Return None if the file cannot be used, and record any finding in `loaded`.
    """
    slot = layout.signature_slot_of(path)
    assert slot
    if slot.suffix not in attestations:
        if slot.suffix not in excused:
            message = f"No attestation in this partition has a digest that starts {slot.suffix}."
            hint = "Add the attestation, or delete this."
            loaded.findings.append(Place(path).error("bad-signature", message, hint))
        return None
    try:
        signature = read_signature(tree.read(path, MAX_SIGNATURE_BYTES) or b"", path)
    except FormatError as error:
        finding = Place(path).error("bad-signature", f"The signature is refused: {error}.", _SIGN_AGAIN)
    else:
        if signature.key.short == slot.key:
            return slot.suffix, signature
        message = f"The key's fingerprint starts {signature.key.short} in hex, but the file's name says {slot.key}."
        finding = Place(path).error("name-mismatch", message, f"End the name in .{signature.key.short}.sig")
    loaded.findings.append(finding)
    loaded.refused.add(slot.suffix)
    return None
