"""From a Spec to the tables that the core runs."""
