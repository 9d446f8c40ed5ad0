"""The correctness check: fresh values, tolerances, and guards on buffers, clocks and flags."""
