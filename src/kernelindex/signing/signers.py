"""registry/signers.yaml, and the allowed_signers file that is published from it."""

from kernelindex.manifest.settings import check_signers
from kernelindex.model.findings import RefusedError
from kernelindex.model.signatures import Signer, Signers
from kernelindex.signing.formats import NAMESPACE, FormatError, read_public_key


def read_signers(data: bytes, path: str) -> Signers:
    """Raises RefusedError."""
    document = check_signers(data, path)
    signers: dict[str, Signer] = {}
    findings = []
    for number, row in enumerate(document.value["signers"]):
        pointer = ("signers", number, "key")
        try:
            key = read_public_key(row["key"])
        except FormatError as error:
            hint = "Copy the whole line of the .pub file."
            findings.append(document.origin.place(pointer).error("bad-signer", f"The key is refused: {error}.", hint))
            continue
        if first := signers.get(key.fingerprint):
            message, hint = f"This key is listed already, for {first.handle}.", "A key has one row, and one handle."
            findings.append(document.origin.place(pointer).error("bad-signer", message, hint))
        signers.setdefault(key.fingerprint, Signer(row["handle"], key, row["role"], row.get("operator"), row["status"]))
    if findings:
        raise RefusedError(*findings)
    return signers


def allowed_signers(signers: Signers) -> bytes:
    """For `ssh-keygen -Y verify`, which minds letter case. A retired key stays, since a signature holds no time."""
    lines = (
        f"{','.join(sorted({signer.handle, signer.handle.lower()}))} "
        f'namespaces="{NAMESPACE}" {signer.key.type} {signer.key.encoded}\n'
        for signer in signers.values()
        if signer.status != "revoked"
    )
    return "".join(sorted(lines)).encode()
