"""Pages, tables and figures, all made from tables of predictions."""
