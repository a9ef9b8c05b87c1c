"""Series, time axes, scaling, gaps, and simulated systems."""
