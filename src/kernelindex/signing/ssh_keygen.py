"""Signing and verifying with the real ssh-keygen. Its own failure is a SetupError, never a verdict on a signature."""

import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from kernelindex.model.findings import Place, SetupError
from kernelindex.model.signatures import PublicKey, Signature
from kernelindex.signing.formats import NAMESPACE, FormatError, read_signature

_INSTALL = "Install OpenSSH 8.1 or later: on Debian and Ubuntu, the package openssh-client."


def sign(message: bytes, key_file: Path) -> Signature:
    """With a private key, or with the public half of one that ssh-agent holds. Raises SetupError."""
    place = Place(str(key_file))
    with tempfile.TemporaryDirectory(prefix="kernelindex-") as folder:
        # From a file, so that the terminal is free for a passphrase or a request to touch the key.
        Path(folder, "message").write_bytes(message)
        at_terminal = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
        streams = {"stdin": None, "stderr": None} if at_terminal else {"stdin": subprocess.DEVNULL}
        done = _run("-q", "-Y", "sign", "-n", NAMESPACE, "-f", key_file.absolute(), Path(folder, "message"), **streams)
        if done.returncode or not Path(folder, "message.sig").is_file():
            _refuse_too_old()
            hint = "Give a private key, or the .pub of one in ssh-agent. A passphrase needs a terminal or `ssh-add`."
            raise SetupError(place.error("signing-failed", f"ssh-keygen could not sign: {_said(done)}", hint))
        try:
            return read_signature(Path(folder, "message.sig").read_bytes(), str(key_file))
        except FormatError as error:
            hint = "Sign with another key: `ssh-keygen -t ed25519` makes one."
            raise SetupError(place.error("signing-failed", f"The signature is of no use: {error}.", hint)) from None


def sign_with_agent(message: bytes, keys: Iterable[PublicKey]) -> Signature | None:
    """With the first of the keys that ssh-agent will use. Raises SetupError."""
    for key in keys:
        with tempfile.TemporaryDirectory(prefix="kernelindex-") as folder:
            (file := Path(folder, "key.pub")).write_text(f"{key.type} {key.encoded}\n")
            try:
                return sign(message, file)
            except SetupError as failure:
                if failure.findings[0].code != "signing-failed":
                    raise
    return None


def verify_all(pairs: Sequence[tuple[bytes, Signature]], threads: int) -> list[bool]:
    """Whether each signature was made over its message, by the key that it carries. Raises SetupError."""
    if not pairs:
        return []
    with tempfile.TemporaryDirectory(prefix="kernelindex-") as folder:
        pool = ThreadPoolExecutor(threads)
        try:
            return list(pool.map(lambda number: _verify(*pairs[number], Path(folder, str(number))), range(len(pairs))))
        finally:
            pool.shutdown(cancel_futures=True)


def _verify(message: bytes, signature: Signature, scratch: Path) -> bool:
    # Whose key it is, is for signers.yaml to say: an unlisted key's signature has to hold too.
    scratch.write_bytes(signature.armour.encode())
    done = _run("-Y", "check-novalidate", "-n", NAMESPACE, "-s", scratch, input=message)
    if done.returncode == 0 and done.stdout.startswith(b"Good "):
        return signature.key.fingerprint.encode() in done.stdout
    if b"Could not verify signature" in done.stdout:
        return False
    _refuse_too_old()
    message_text = f"ssh-keygen could not check this signature: {_said(done)}"
    raise SetupError(Place(signature.path).error("no-ssh-keygen", message_text, "Check that `ssh-keygen` works here."))


def _refuse_too_old() -> None:
    # It has no option that prints its version, but its usage lists what it can do.
    done = _run("-Y", stdin=subprocess.DEVNULL)
    if b"usage" in (usage := (done.stdout + done.stderr).lower()) and b"check-novalidate" not in usage:
        message = "This ssh-keygen is too old to make or check signatures."
        raise SetupError(Place("ssh-keygen").error("no-ssh-keygen", message, _INSTALL))


def _run(*arguments: str | Path, **streams: Any) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            ["ssh-keygen", *arguments], **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        )
    except FileNotFoundError:
        message = "ssh-keygen was not found, and signatures need it."
        raise SetupError(Place("ssh-keygen").error("no-ssh-keygen", message, _INSTALL)) from None


def _said(done: subprocess.CompletedProcess[bytes]) -> str:
    words = (done.stderr or b"").decode(errors="replace").replace("@", " ").split()
    return " ".join(words)[:500] or f"it exited with {done.returncode}."
