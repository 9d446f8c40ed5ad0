"""Fuzzes one parser. It needs `pip install atheris`.

python -m tests.fuzzing documents|durations|axes|modules|tables FOLDER -max_total_time=300

FOLDER keeps the corpus from run to run, and what breaks a target. Put that in test_finds.py once it is fixed.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["kernelindex"]):
    from tests.fuzzing import targets

program, name, folder, *flags = sys.argv
target = getattr(targets, name)
Path(folder, "corpus").mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(targets.SEEDS[target]):
    Path(folder, "corpus", f"seed-{number}").write_bytes(seed.encode())
limits = ["-timeout=10", "-rss_limit_mb=1000", f"-artifact_prefix={folder}/"]
atheris.Setup([program, f"{folder}/corpus", *limits, *flags], target)
atheris.Fuzz()
