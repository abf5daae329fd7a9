"""How the frameworks do on each clause, from the results that `make results` records."""
