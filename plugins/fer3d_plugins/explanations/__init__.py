"""Which regions of a face decided its label."""
