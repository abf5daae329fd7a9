"""The driver for row operators: one pool of rows, each sent alone, among other rows, and as a column."""
