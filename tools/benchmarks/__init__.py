"""The rows of `bench.py`. Each yields its race, then any others that are for information."""
