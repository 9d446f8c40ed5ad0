"""A call that cannot be recorded."""

from kernelindex.model.findings import Place, SetupError


def wrong_argument(argument: str, message: str, hint: str) -> SetupError:
    return SetupError(Place(argument).error("bad-value", message, hint))
