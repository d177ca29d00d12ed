"""The `Tokenizer` and `DecodeStream` of the tokenizers library, on tokenmill's engine."""
