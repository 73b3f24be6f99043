"""`fer3d plugin new`: a package with one working component, from the templates here."""

from fer3d.scaffold.package import write_plugin

__all__ = ["write_plugin"]
