"""All the work that needs a GPU, in parts of under ten minutes. `make test-cuda` runs it."""
