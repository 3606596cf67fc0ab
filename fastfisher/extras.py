"""Optional dependencies."""

from importlib import import_module
from types import ModuleType


def from_report_extra(module: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'{purpose} needs {module.split(".")[0]}, which is in fastfisher\'s "report" extra. '
            'Install it, in a clone, with: pip install ".[report]"'
        ) from error
