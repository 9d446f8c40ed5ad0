"""Where things are in a published index."""

INDEX = "index.json"
CATALOG = "catalog.json"
ALLOWED_SIGNERS = "allowed_signers"
CHECKSUMS = "SHA256SUMS"


def hex_of(digest: str) -> str:
    return digest.removeprefix("sha256:")


def operation_path(digest: str) -> str:
    return f"operations/{hex_of(digest)}.json"


def dossier_path(digest: str) -> str:
    return f"runs/{hex_of(digest)}.json"


def attestations_path(run: str) -> str:
    return f"attestations/{hex_of(run)}.json"


def artifact_path(digest: str) -> str:
    # Static hosts choose the media type by extension, and no browser runs text/plain as HTML.
    return f"artifacts/{hex_of(digest)}.txt"
