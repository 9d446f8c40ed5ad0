"""Where `add` says that a run stands."""

from tests.builders import digest, environment, run


def test_a_rerun_in_another_group_counts_as_evidence(lab, keys):
    newer_driver = environment("newer", software={"driver": "580"})
    lab.add(newer_driver, run("again", 1001, environmentDigest=digest(newer_driver)))
    confirmed = ("--type", "controlled_rerun", "--rerun", "again", "--author", "runner-a", "--body", "The same.")
    assert lab.do("attest", "first", *confirmed, "--key", keys["runner-a"].file)["findings"] == []
    (placement,) = lab.add(run())["runs"]
    assert (placement["rankedCount"], placement["evidence"]) == (1, "verified")
