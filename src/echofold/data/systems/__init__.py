"""Simulated chaotic systems."""

from echofold.data.systems.catalogue import SYSTEMS, System
from echofold.data.systems.simulation import SOLVERS, lyapunov_spectrum, simulate, sized

__all__ = ["SOLVERS", "SYSTEMS", "System", "lyapunov_spectrum", "simulate", "sized"]
