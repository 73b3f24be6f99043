"""Shipped classes for other plugins to extend. Only this import path of theirs is stable."""

from fer3d_plugins.classifiers.scikit_learn import Sklearn
from fer3d_plugins.classifiers.torch_classifier import TorchClassifier

__all__ = ["Sklearn", "TorchClassifier"]
