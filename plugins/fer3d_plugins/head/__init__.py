"""The shipped head model, and its fit to scans."""
