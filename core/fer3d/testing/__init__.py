"""The checks of `fer3d plugin check`, as helpers for a plugin's own tests."""

from fer3d.testing.checker import Checker, Report, check_component, check_plugin

__all__ = ["Checker", "Report", "check_component", "check_plugin"]
