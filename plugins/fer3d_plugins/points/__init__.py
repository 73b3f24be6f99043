"""Point sets from faces: curves on a mesh, and registration."""
