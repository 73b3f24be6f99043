"""Readers of meshes, landmark files and manifests. None opens a file that another one names."""
