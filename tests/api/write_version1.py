"""What test_stored.py asks of a stored tokenizer.

Run with the source of commit 72afc02 and tests/helpers on PYTHONPATH, this wrote version1/, but for batch.pickle.
"""

import json
import pickle
import tempfile
from pathlib import Path

from toy_folders import sentencepiece_model, write_bpe, write_config, write_word_list

from tokenmill import AddedToken, AutoTokenizer

STORED = Path(__file__).resolve().parent / "version1"
TEXT = "Hello  world <new>, café"
CONFIGS = {
    "BertTokenizer": {"chat_template": "{{ cls_token }}{{ messages[0].content }}", "padding_side": "left"},
    "CLIPTokenizer": {},
    "WhisperTokenizer": {"language": "German", "task": "transcribe"},
    "CodeLlamaTokenizer": {},
    "NllbTokenizer": {"src_lang": "deu_Latn", "tgt_lang": "fra_Latn", "extra_special_tokens": ["deu_Latn", "fra_Latn"]},
}


def results(tokenizer, *, with_class_methods=True):
    ids = tokenizer.encode(TEXT)
    found = {
        "call": dict(tokenizer([TEXT, "a"], padding=tokenizer.pad_token is not None, return_offsets_mapping=True)),
        "special_tokens": tokenizer.special_tokens_map,
        "chat": tokenizer.chat_template and tokenizer.apply_chat_template([{"role": "user", "content": TEXT}]).data,
    }
    if with_class_methods:
        found["text"] = tokenizer.decode(ids)
        found["target"] = tokenizer(text_target=TEXT)["input_ids"]
        found["gap"] = tokenizer.encode("def <FILL_ME>:")
        found["language"] = getattr(tokenizer, "prefix_tokens", None) or getattr(tokenizer, "src_lang", None)
    return json.loads(json.dumps(found))


def write_all():
    expected = {}
    for name, config in CONFIGS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            if name == "BertTokenizer":
                write_word_list(folder)
            elif name in ("CLIPTokenizer", "WhisperTokenizer"):
                write_bpe(folder)
            else:
                model = sentencepiece_model(model_type="bpe", normalization_rule_name="identity")
                (
                    folder / ("tokenizer.model" if name == "CodeLlamaTokenizer" else "sentencepiece.bpe.model")
                ).write_bytes(model)
            tokenizer = AutoTokenizer.from_pretrained(write_config(folder, tokenizer_class=name, **config))
        tokenizer.add_tokens([AddedToken("<new>", lstrip=True)])
        tokenizer.name_or_path, tokenizer.own_note = name, "kept"
        others = tokenizer.encode_batch([TEXT]), AddedToken("<new>", lstrip=True)
        (STORED / f"{name}.pickle").write_bytes(pickle.dumps((tokenizer, *others)))
        expected[f"{name}.pickle"] = results(tokenizer)
        if name not in ("CLIPTokenizer", "CodeLlamaTokenizer"):
            tokenizer.save_pretrained(STORED / name)
            expected[name] = results(AutoTokenizer.from_pretrained(STORED / name), with_class_methods=False)
    (STORED / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write_all()
