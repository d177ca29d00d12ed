"""Makes the loaders of other libraries return tokenmill's objects, in code that the user cannot edit."""
