"""Checks the whole registry, or the given files: the same as `kernelindex validate`."""

import sys

from kernelindex.cli import main

if __name__ == "__main__":
    main(["validate", *sys.argv[1:]], prog_name="kernelindex")
