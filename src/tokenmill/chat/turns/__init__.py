"""Finds the turns in a rendered chat, for any template: for loss masks, message ids and `extend_chat`.

1. The sandbox traces which message a loop is at while the template writes. That gives each message its *segments*.
2. `samples` renders sample chats, whose texts are easy to find. They show whether such segments can be trusted.
3. `layout` learns from them what starts and ends an assistant's turn: the generation prompt and the end token.
4. `spans` cuts those off the segments of a real chat. `extension` finds what new messages add after a reply.

Nothing here looks for a real message's content in the text, since contents repeat, are empty and spell control tokens.
"""
