"""The built-in clustering methods, and the base classes and helpers for writing one.

__init__.pyi lists the exports. Each is imported on first use, since torch takes seconds.
"""

import lazy_loader

from imvc.methods.core.migration import forward_moved_classes

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
forward_moved_classes()
