"""The values of operators on whole arrays: rows, contractions, and those that declare their axes."""
