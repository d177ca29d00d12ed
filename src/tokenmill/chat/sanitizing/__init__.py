"""Keeps a message from forging a turn: a control token in a message is encoded as text, and the template's as a token.

`sanitizer` decides which strings are untrusted, and takes one of two paths:

- Usually `token_finder` sees no control token in them, nor a fragment of one. The chat is rendered and encoded as it
  is, while `edit_detector` checks that the template does not make a token out of them, as `lower` could.
- Otherwise they become `tainted` strings, which remember their untrusted characters. `taint_sandbox` carries that to
  the output by the `taint_rules`, and `aliases` encodes the output so that only trusted control tokens match.

`markers` is transformers' simpler method, for `follow="transformers"` and for its processors.
"""
