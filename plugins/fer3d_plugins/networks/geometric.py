"""torch-geometric's layers, imported without a warning about its own use of `torch.jit`."""

import warnings

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", message="`torch.jit.script` is deprecated")
    from torch_geometric.nn import MLP

__all__ = ["MLP"]
