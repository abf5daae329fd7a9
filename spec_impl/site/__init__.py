"""The pages of the site, as functions from text to text that need no site generator."""
