"""Unicode data at the versions that the reference uses, and sets of code points."""
