"""The checker's inputs with what each must give, for a test suite that runs without this package."""
