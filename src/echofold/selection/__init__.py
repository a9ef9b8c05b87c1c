"""The one splitter, set of scores, backtest and search that every model is chosen and judged by."""

import lazy_loader

__getattr__ = lazy_loader.attach(__name__, ["metrics"])[0]
