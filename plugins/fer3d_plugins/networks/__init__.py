"""Torch code for the network classifiers, which import it only when they need it."""
