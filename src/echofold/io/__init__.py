"""Reading users' files into series, and writing series out."""

import lazy_loader

# Reading needs pandas, which a command that only prints its help should not wait for.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
