import ast
import importlib
import inspect
import pkgutil
import types

from numba.core.dispatcher import Dispatcher

import fer3d_plugins


def global_names(code):
    nested = [one for one in code.co_consts if isinstance(one, types.CodeType)]
    return {*code.co_names, *(name for one in nested for name in global_names(one))}


def test_no_kernel_uses_anything_from_another_file_of_ours():
    kernels = 0
    for found in pkgutil.walk_packages(fer3d_plugins.__path__, "fer3d_plugins."):
        module = importlib.import_module(found.name)
        tree = ast.parse("" if found.ispkg else inspect.getsource(module))
        imported = {
            alias.asname or alias.name
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom) and node.module.startswith("fer3d")
            for alias in node.names
        }
        for value in vars(module).values():
            if isinstance(value, Dispatcher) and value.py_func.__module__ == found.name:
                kernels += 1
                assert not imported & global_names(value.py_func.__code__), value
    assert kernels > 10
