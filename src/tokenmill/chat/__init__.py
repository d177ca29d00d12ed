"""Chat templates: rendering them in a sandbox, keeping messages from forging turns, and parsing responses."""
