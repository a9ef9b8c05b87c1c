"""Models of noisy and seasonal series that forecast whole distributions."""
