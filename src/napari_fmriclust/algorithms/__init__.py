"""Arrays in, one integer label per item out. No files and no brains."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
