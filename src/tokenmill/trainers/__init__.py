"""Learns a vocabulary from texts in memory. The commands that read corpora and write folders are in `training`."""
