"""An operator's declaration, inferred from a torch reference and one example. Importing this imports torch."""
