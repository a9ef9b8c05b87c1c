"""Metrics, and the one backtest that search, studies and the command share."""

import lazy_loader

__getattr__ = lazy_loader.attach(__name__, ["metrics"])[0]
