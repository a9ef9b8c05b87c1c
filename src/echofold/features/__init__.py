"""Reservoir settings in, engine arrays out."""

import lazy_loader

__getattr__ = lazy_loader.attach(__name__, ["topologies"])[0]
