"""Sizes past which echofold refuses at once, rather than run out of memory later."""

UNITS = 1_000_000
LINKS = 200_000_000
# Training keeps a square of this side: 7 GB.
FEATURES = 30_000
VARIABLES = 10_000
CELLS = 4_200_000
# Samples that the taps of a reservoir may span.
WINDOW = 100_000
# Numbers in one result: 4 GB.
VALUES = 500_000_000
