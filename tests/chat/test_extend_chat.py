"""`extend_chat` keeps the sampled ids, and adds what a full rendering has after them."""

import random

import numpy as np
import pytest
from comparing import Failure, outcome
from random_chats import SMOL, TEMPLATES, random_chat, read, tokenizer_for
from support import source

from tokenmill import AutoTokenizer

HISTORY = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
NEW = [{"role": "user", "content": "Why?<|im_end|>"}]


def prompt_of(tok, chat, **options):
    return tok.apply_chat_template(chat, add_generation_prompt=True, return_dict=False, **options)


@pytest.fixture(scope="module")
def smol():
    return AutoTokenizer.from_pretrained(source(SMOL))


@pytest.mark.parametrize("path", TEMPLATES, ids=[path.stem for path in TEMPLATES])
def test_real_templates(path):
    """The ids so far are those of the next prompt up to the reply's end token, with it or without."""
    tok, draw, tried = tokenizer_for(read(path)), random.Random(path.name), 0
    for _ in range(24):
        chat, options = random_chat(draw, lambda role: draw.choice(["Yes", "No", "a < b"]))
        while chat and chat[-1]["role"] == "assistant":
            chat.pop()
        replies = [at for at, message in enumerate(chat) if message["role"] == "assistant"]
        if not replies or isinstance(full := outcome(prompt_of, tok, chat, **options), Failure):
            continue
        row = tok.apply_chat_template(
            chat, add_generation_prompt=True, return_assistant_tokens_mask=True, return_message_ids=True, **options
        )
        labels = list(zip(row["message_ids"], row["assistant_masks"], strict=True))
        first_new = row["message_ids"].index(replies[-1] + 1) if replies[-1] + 1 in row["message_ids"] else len(full)
        end = max(at for at in range(first_new) if labels[at] == (replies[-1], 1)) + 1
        history, new = chat[: replies[-1] + 1], chat[replies[-1] + 1 :]
        assert tok.extend_chat(full[:end], history, new, **options) == full, tok.decode(full)
        if full[end - 1] in tok.added_tokens_decoder:
            assert tok.extend_chat(full[: end - 1], history, new, **options) == full, tok.decode(full)
        tried += 1
    assert tried


@pytest.mark.parametrize("name", ["zoo/llama2", SMOL])
@pytest.mark.parametrize("sanitize", [True, False])
@pytest.mark.parametrize("follow", ["auto", "transformers"])
def test_the_new_text_is_encoded_as_in_the_middle_of_a_chat(name, sanitize, follow):
    tok = AutoTokenizer.from_pretrained(source(name), follow=follow)
    new = [{"role": "user", "content": f"Why{tok.eos_token} not?"}]
    for closing in ("{{ eos_token }}", " {{ eos_token }}\n", "\n\n"):
        template = (
            "{% for m in messages %}{{ m.role }}: {{ m.content }}"
            + closing
            + "{% endfor %}{{ 'assistant:' if add_generation_prompt }}"
        )
        options = {"chat_template": template, "sanitize_control_tokens": sanitize}
        cut = tok.apply_chat_template(HISTORY, continue_final_message=True, return_dict=False, **options)
        assert tok.extend_chat(cut, HISTORY, new, **options) == prompt_of(tok, HISTORY + new, **options), closing


@pytest.mark.parametrize("closing", ["<|im_end|>\n\n", "\n<|im_end|>", "\n\n", "<end>\n"])
@pytest.mark.parametrize("reply", ["Hello", "Hello\n", ""])
def test_the_closing_is_written_once_however_it_was_tokenized(smol, closing, reply):
    template = "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ closing }}{% endfor %}"
    options = {"chat_template": template, "closing": closing}
    history = [HISTORY[0], {"role": "assistant", "content": reply}]
    whole = smol.decode(prompt_of(smol, history + NEW, **options))
    for sampled in (reply, reply + closing):
        ids = smol.encode(f"user: Hi{closing}assistant: {sampled}")
        assert smol.decode(smol.extend_chat(ids, history, NEW, **options)) == whole


def test_sampled_ids_stay_where_the_template_would_rewrite_them():
    tok = AutoTokenizer.from_pretrained(source("zoo/qwen3"))
    reply = "<think>\nHm.\n</think>\n\nHello"
    history = [HISTORY[0], {"role": "assistant", "content": reply}]
    sampled = [token for part in (reply[:-3], "l", "l", "o") for token in tok.encode(part)]
    ids = prompt_of(tok, history[:1]) + sampled
    added = tok.encode("<|im_end|>\n") + prompt_of(tok, NEW, enable_thinking=False)
    for end in range(3):
        assert tok.extend_chat(np.array(ids + added[:end]), history, NEW, enable_thinking=False) == ids + added


def test_a_spelled_end_token_does_not_end_the_reply(smol):
    ids = prompt_of(smol, HISTORY[:1]) + smol.encode("a<|im_end|>", split_special_tokens=True)
    assert smol.decode(smol.extend_chat(ids, HISTORY, NEW)[len(ids) :]).startswith("<|im_end|>\n<|im_start|>user")


def test_the_turns_between_are_read_only_if_the_template_counts_them(smol):
    unreadable = [HISTORY[0], *[None] * 1000, HISTORY[1]]
    assert smol.extend_chat([5], unreadable, NEW) == smol.extend_chat([5], HISTORY, NEW)
    counting = smol.chat_template.replace("message['role'] + '\n'", "message['role'] + ' %d\n' % loop.index")
    counting = counting.replace("'<|im_start|>assistant\n'", "'<|im_start|>assistant'")
    assert "user 7\n" in smol.decode(smol.extend_chat([5], HISTORY * 3, NEW, chat_template=counting))


@pytest.mark.parametrize(
    ("arguments", "options", "error", "reason"),
    [
        (([5], [], NEW), {}, ValueError, "empty"),
        (([5], HISTORY[:1], NEW), {}, ValueError, "must end with"),
        (([5], HISTORY, HISTORY), {}, ValueError, "cannot be the assistant's"),
        (([5], HISTORY, NEW[0]), {}, TypeError, "lists of messages"),
        (([[5]], HISTORY, NEW), {}, TypeError, "one chat"),
        (([5], HISTORY, NEW), {"return_tensors": "pt"}, TypeError, "return_tensors"),
    ],
)
def test_refusals(smol, arguments, options, error, reason):
    with pytest.raises(error, match=reason):
        smol.extend_chat(*arguments, **options)
