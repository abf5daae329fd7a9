"""Compiling a traced function and running it over memory, on a CPU or a GPU. Autograd sees none of it."""
