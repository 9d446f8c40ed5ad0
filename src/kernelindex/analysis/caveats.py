"""The warning that goes with a run's figure: the one that its submitter wrote, and what its protocol is known for."""

from kernelindex.format.kinds import RECORDER_OF_0_1
from kernelindex.format.manifests import Manifest

LAUNCH_TIME_CAVEAT = (
    "This figure includes the host's time to launch, so a small kernel can read tens of times too long, "
    "and reruns do not repeat it. `kernelindex rerun` measures it again by the device's time."
)

# This recorder put its CUDA events around a call on an idle GPU, which then waited for the host between them.
_INCLUDES_LAUNCH_TIME = (RECORDER_OF_0_1, "cuda_events")


def caveat_of(run: Manifest, protocol: Manifest) -> str | None:
    """Return the run's label `caveat` and its protocol's caveat as one text, or None if there is neither."""
    own = run.labels.get("caveat")
    method = (protocol.spec["harness"]["name"], protocol.spec["measurement"]["timer"])
    if method != _INCLUDES_LAUNCH_TIME:
        return own
    # The label comes last, since it may not end its sentence.
    return f"{LAUNCH_TIME_CAVEAT} {own}" if own else LAUNCH_TIME_CAVEAT
