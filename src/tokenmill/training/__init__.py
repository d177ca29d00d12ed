"""The commands train, extend, prune and convert. They read corpora, call `trainers`, and write folders."""
