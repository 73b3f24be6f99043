"""The components that ship with fer3d. They use only its public API."""
