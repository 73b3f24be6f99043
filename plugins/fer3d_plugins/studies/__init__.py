"""Studies: several runs, and the tables and figures that they give together."""
