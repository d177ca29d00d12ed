"""The interface of tiktoken, on tokenmill's engine. `tokenmill.tiktoken` gives these their public names."""
