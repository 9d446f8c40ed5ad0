"""Runs one of the project's tools, first installing it into .venv if need be. It needs only Python and Git.

python3 scripts/run.py kernelindex build
python3 scripts/run.py pytest
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
MINIMUM_PYTHON = (3, 11)


def install(target: str) -> None:
    """Install `.` or `.[dev]` at the pinned versions, unless that was done for this folder and these pins."""
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")) + bytes(ROOT)
    fingerprint = hashlib.sha256(recipe).hexdigest()
    stamp = VENV / "installed.txt"
    if stamp.is_file() and stamp.read_text() in (f"{fingerprint} {target}", f"{fingerprint} .[dev]"):
        return
    print("Installing into .venv, which happens once.", file=sys.stderr)
    is_active = Path(sys.prefix).resolve() == VENV
    if not is_active and subprocess.call([sys.executable, "-m", "venv", str(VENV)], stdout=sys.stderr):
        sys.exit("Could not make .venv. On Debian and Ubuntu, install python3-venv.")
    pip = [str(PROGRAMS / "python"), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip, "--constraint", "constraints.txt", "--editable", target], cwd=ROOT, stdout=sys.stderr):
        sys.exit("Could not install the project: see pip's message above.")
    stamp.write_text(f"{fingerprint} {target}")


def main(arguments: list[str]) -> int:
    if not arguments:
        sys.exit(__doc__)
    if sys.version_info < MINIMUM_PYTHON:
        sys.exit("This project needs Python 3.11 or later.")
    tool, *rest = arguments
    install("." if tool == "kernelindex" else ".[dev]")
    return subprocess.call([str(PROGRAMS / "python"), "-m", tool.replace("-", "_"), *rest])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
