"""What `names.hardware` returns is part of imported digests, so knowing more GPUs must not change it."""

import hashlib
import json
from pathlib import Path

import pytest

from kernelindex.analysis.hardware import names
from kernelindex.analysis.hardware.gpus import identify
from tests.importers.samples import OWN, digests, write

# Both were printed by the release, 05940d74.
RELEASED_TABLE = "3eab7aa86cc15c92693420ac3179f8ecff15f9b693bc65262e367d47c093f45f"
RELEASED_RUNS = {
    "NVIDIA H100 PCIe": "c955affd9f28334f36b986d7bb96be308f0e911cc10f3437366adf44163a42dc",
    "B200": "a9ad56bbab4367b0216ed37b292ac7a0a2bd6cbeb5f789b71a9c4b2b0f92de91",
    "H100": "e315a01d68175307eba13aacdadab7a0653207d445aa095905df9a89880ad2d6",
    "NVIDIA B300 SXM6 AC": "e7c79d7c5ca1ca6d4ee13130bf47db06118fb9a766d5a2df72ad8146097f75ac",
    "NVIDIA H20-3e": "acd4e8ff634a49c5806f9d13bf8ded99f88bfe03d99ff2c0f9474dbc589da3b4",
    "AMD Instinct MI300X VF": "ccafd841341fefad3e30b601a731a6c9fa6d40bdcf19274af1487d8d2738d7c9",
    "MI355 OAM": "1a67ad85739377fc4634284aa13ced3211f1389796b01beea9d3f2155f6e9827",
    "Ascend 910B": "eae0da60b6cf5afc57f76d949d57959dbed1a159dc064e8deb78a42ba0059482",
}


def test_the_frozen_table_is_the_released_one():
    text = json.dumps(names._KNOWN, sort_keys=True)
    assert hashlib.sha256(text.encode()).hexdigest() == RELEASED_TABLE


def test_the_two_tables_agree():
    for row in names._KNOWN.values():
        identity = identify(row | {"architecture": "unknown"})
        assert identity.architecture == row["architecture"], row
        assert identity.family in row["product"], row
        assert identify({"vendor": "unknown", "product": names.full_name(row)}) == identity, row


def test_no_variant_in_the_frozen_table_loses_its_family_s_peaks():
    for row in names._KNOWN.values():
        if identify({"product": row["product"]}).peaks:
            assert identify(row).peaks, row


@pytest.mark.parametrize("gpu", RELEASED_RUNS)
def test_an_import_has_the_digest_that_the_release_gave_it(registry, gpu):
    file = write(Path("softmax.csv"), "N,Triton\n1024,0.5\n")
    command = ("import", "table", file, *OWN, "--unit", "ms", "--gpu", gpu)
    first = registry.do(*command)
    assert digests(first) == [f"sha256:{RELEASED_RUNS[gpu]}"]
    assert ("not in the table of GPUs" in json.dumps(first)) == (gpu == "Ascend 910B")
    assert registry.do(*command)["added"] == []
