"""Oniguruma patterns, compiled to automata that run in linear time."""
