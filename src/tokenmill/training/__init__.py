"""Makes tokenizers: trains, extends, prunes and converts them."""
