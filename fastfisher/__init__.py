"""Fast, exact discriminant analysis and linear support vector machines."""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed once, in the stub that type checkers read. Each is imported on first
# use, so a program pays only for what it calls.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
