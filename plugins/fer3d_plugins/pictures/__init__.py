"""Pictures of scans and of what is computed from them."""
