"""From competition videos and result books to AQA datasets and models.

The names in `__init__.pyi` are the whole public interface. Each is imported on first use, so that importing
the package, or asking a command for help, does not load torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
