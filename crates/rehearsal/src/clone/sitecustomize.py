"""Send imports from an editable install of the project to its clone, wherever the environment is."""

import importlib.machinery
import importlib.util
import os
import sys

REAL, CLONE = "", ""


def _moved(value: object) -> object:
    if isinstance(value, list):
        return [_moved(each) for each in value]
    if isinstance(value, str) and (value + os.sep).startswith(REAL + os.sep):
        return CLONE + value[len(REAL) :]
    return value


sys.path[:] = [str(_moved(entry)) for entry in sys.path]
# setuptools has a finder of its own for a package that is not in `src`.
for _name, _module in list(sys.modules.items()):
    for _table in ("MAPPING", "NAMESPACES") if _name.startswith("__editable__") else ():
        _paths = getattr(_module, _table, {})
        _paths.update({key: _moved(value) for key, value in _paths.items()})

# This module hides the user's own, and their system's.
_others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
_spec = importlib.machinery.PathFinder.find_spec("sitecustomize", _others)
if _spec and _spec.loader:
    _spec.loader.exec_module(importlib.util.module_from_spec(_spec))
