"""Chat templates. `api/chats.py` takes a conversation through these steps:

1. `inputs` turns the messages into plain data, and `tools` turns functions into JSON schemas.
2. `render` runs the template in `sandbox/`, which limits its time and memory.
3. `sanitizing/` sees to it that a control token typed into a message, such as `<|im_end|>`, is encoded as text.
   `control_tokens` says which tokens those are.
4. `turns/` finds each message in the text, for loss masks, message ids and `extend_chat`.

`responses/` goes the other way, from generated text or ids to a message.
"""
