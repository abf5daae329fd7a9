"""The driver for elementwise operators and casts: one pool of inputs, sent in every layout."""
