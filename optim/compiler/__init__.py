"""All that knows numba. Writing an optimizer needs none of it but `fused`.

The names in `__init__.pyi` load when first used, since importing numba is slow.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
