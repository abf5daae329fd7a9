"""Writing an RFC: starting one, running its examples, and validating its clauses."""
