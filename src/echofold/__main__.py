"""`python -m echofold` is the `echofold` command."""

from echofold.cli.app import run

run()
