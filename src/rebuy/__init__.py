"""Which of your buyers will buy again, when, for how much, why, and whom to spend a budget on."""

import os

import lazy_loader

# OpenMP threads spin while they wait for each other, so a busy core makes boosting a hundred times slower.
# A short spin costs little on an idle machine. It must be set before LightGBM or PyTorch is loaded.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")

# The names in `__init__.pyi` are imported on first use, so that `import rebuy` and `rebuy --help` are instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("models")  # reachable as `rebuy.models`, but `from rebuy import *` should not load it
