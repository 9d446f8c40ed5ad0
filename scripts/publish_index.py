"""Validates the registry and publishes its index: the same as `kernelindex build`."""

import sys

from kernelindex.cli import main

if __name__ == "__main__":
    main(["build", *sys.argv[1:]], prog_name="kernelindex")
