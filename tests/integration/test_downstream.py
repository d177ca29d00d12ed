"""Other libraries get the same results from tokenmill as from the reference. The models are tiny and untrained.

These hand over tokenmill's own class. test_patched_jobs.py has the libraries load their tokenizers themselves.
"""

import pytest

from tokenmill import AutoTokenizer, Tokenizer
from tokenmill.api.encoding import EncodedCall

torch = pytest.importorskip("torch")
datasets = pytest.importorskip("datasets")
sentence_transformers = pytest.importorskip("sentence_transformers")
transformers = pytest.importorskip("transformers")
pytest.importorskip("accelerate")

BERT, ROBERTA, T5 = "google-bert/bert-base-uncased", "FacebookAI/roberta-base", "google-t5/t5-small"
GPT2, SMOL = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = [
    "Zażółć visited Wrocław's unbelievably old town.",
    "Owls hunt.",
    "The 3 kites, red and naïve, flew over 東京 on Tuesday.",
    "No",
]
ENCODER = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}


@pytest.fixture
def same(monkeypatch):
    """Runs a use with each tokenizer, checks that they agree and that our engine encoded, and returns the result."""
    calls = []
    start = EncodedCall.__init__
    monkeypatch.setattr(EncodedCall, "__init__", lambda *arguments: calls.append(1) or start(*arguments))

    def refuse(*_, **__):
        raise AssertionError("transformers did the encoding")

    def run(use, name, **arguments):
        transformers.set_seed(0)
        expected = use(transformers.AutoTokenizer.from_pretrained(name, **arguments))
        assert not calls
        monkeypatch.setattr(transformers.TokenizersBackend, "_encode_plus", refuse)
        transformers.set_seed(0)
        result = use(AutoTokenizer.from_pretrained(name, **arguments))
        assert calls
        assert result == expected
        return result

    return run


def encoder(task, tokenizer, **more):
    return task.from_config(transformers.BertConfig(vocab_size=len(tokenizer), **ENCODER, **more)).eval()


def generator(tokenizer):
    ids = {"bos_token_id": tokenizer.eos_token_id, "eos_token_id": tokenizer.eos_token_id}
    config = transformers.GPT2Config(vocab_size=len(tokenizer), n_embd=8, n_layer=1, n_head=1, **ids)
    return transformers.GPT2LMHeadModel(config).eval()


def test_token_classification_pipeline(same):
    def use(tokenizer):
        labels = dict(enumerate(["O", "B-LOC", "I-LOC"]))
        model = encoder(transformers.AutoModelForTokenClassification, tokenizer, id2label=labels)
        pipe = transformers.pipeline("token-classification", model, tokenizer=tokenizer)
        return (
            pipe(TEXTS, batch_size=2),
            pipe(TEXTS, aggregation_strategy="simple"),
            pipe(" ".join(TEXTS * 4), aggregation_strategy="first", stride=4),
            pipe([TEXTS[0].split()], is_split_into_words=True),
        )

    assert all(same(use, BERT, model_max_length=32))


def test_text_generation_pipeline(same):
    def use(tokenizer):
        pipe = transformers.pipeline("text-generation", generator(tokenizer), tokenizer=tokenizer)
        chat = [{"role": "user", "content": TEXTS[0]}]
        prefilled = [*chat, {"role": "assistant", "content": "It "}]
        return [pipe(prompt, max_new_tokens=5, batch_size=2) for prompt in (TEXTS, chat, prefilled)]

    assert same(use, SMOL)[1][0]["generated_text"][-1]["role"] == "assistant"


def test_generate_with_a_streamer_and_stop_strings(same):
    def use(tokenizer):
        transformers.generation.stopping_criteria.STOP_STRING_EMBEDDING_CACHE.clear()
        streamer = transformers.TextIteratorStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True)
        inputs = tokenizer(TEXTS[0], return_tensors="pt").to("cpu")
        options = {"max_new_tokens": 200, "do_sample": True, "stop_strings": ["ing"], "tokenizer": tokenizer}
        output = generator(tokenizer).generate(**inputs, streamer=streamer, **options)
        return output.shape[1], "".join(streamer), tokenizer.batch_decode(output), tokenizer.decode(output[0, -1])

    length, streamed, *_ = same(use, GPT2)
    assert length < 200
    assert "ing" in streamed


def test_a_processor(same, tmp_path):
    def use(tokenizer):
        processor = transformers.WhisperProcessor(transformers.WhisperFeatureExtractor(), tokenizer)
        processor.save_pretrained(tmp_path)
        ids = processor(text=TEXTS, padding=True)["input_ids"]
        saved = transformers.AutoProcessor.from_pretrained(tmp_path)
        return (
            ids,
            saved.tokenizer.backend_tokenizer.encode(TEXTS[0]).ids,
            processor.batch_decode(ids, skip_special_tokens=True),
        )

    assert same(use, "openai/whisper-tiny")[2] == TEXTS


def test_question_answering_windows(same):
    context = " ".join(TEXTS * 3)

    def use(tokenizer):
        windows = tokenizer(
            ["Who hunts?", "When did the kites fly?"],
            [context, context],
            truncation="only_second",
            max_length=32,
            stride=6,
            padding="max_length",
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        samples, spans = windows.pop("overflow_to_sample_mapping").tolist(), windows.pop("offset_mapping").tolist()
        scores = encoder(transformers.AutoModelForQuestionAnswering, tokenizer)(**windows).start_logits.tolist()
        answers = []
        for row, sample in enumerate(samples):
            in_context = [at for at, sequence in enumerate(windows.sequence_ids(row)) if sequence == 1]
            start, end = spans[row][max(in_context, key=scores[row].__getitem__)]
            answers.append((sample, context[start:end], windows.char_to_token(row, context.index("Owls"), 1)))
        return answers

    assert len(same(use, BERT)) > 6


def test_ner_label_alignment(same):
    def use(tokenizer):
        batch = tokenizer([text.split() for text in TEXTS], is_split_into_words=True, truncation=True)
        features = [
            {"input_ids": ids, "labels": [-100 if word is None else word % 3 for word in batch.word_ids(row)]}
            for row, ids in enumerate(batch["input_ids"])
        ]
        collated = transformers.DataCollatorForTokenClassification(tokenizer, pad_to_multiple_of=8)(features)
        return {key: tensor.tolist() for key, tensor in collated.items()}

    assert same(use, ROBERTA, add_prefix_space=True)["labels"][1][:5] == [-100, 0, 0, 1, 1]


def classification(tokenizer):
    model = encoder(transformers.AutoModelForSequenceClassification, tokenizer)
    return model, None, [{**tokenizer(text), "label": len(text) % 2} for text in TEXTS]


def masked_language_model(tokenizer):
    collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm_probability=0.5)
    return encoder(transformers.AutoModelForMaskedLM, tokenizer), collator, [tokenizer(text) for text in TEXTS]


def sequence_to_sequence(tokenizer):
    sizes = {"d_model": 8, "d_kv": 8, "d_ff": 8, "num_layers": 1, "num_heads": 1}
    model = transformers.T5ForConditionalGeneration(transformers.T5Config(decoder_start_token_id=0, **sizes))
    samples = [tokenizer(text, text_target=text[::2]) for text in TEXTS]
    return model, transformers.DataCollatorForSeq2Seq(tokenizer, model), samples


@pytest.mark.parametrize(
    ("task", "name"), [(classification, BERT), (masked_language_model, BERT), (sequence_to_sequence, T5)]
)
def test_trainer(same, task, name, tmp_path):
    def use(tokenizer):
        model, collator, samples = task(tokenizer)
        folder = tmp_path / type(tokenizer).__name__
        arguments = transformers.TrainingArguments(
            str(folder), max_steps=2, save_steps=2, per_device_train_batch_size=3, use_cpu=True, disable_tqdm=True
        )
        trainer = transformers.Trainer(model, arguments, collator, samples, processing_class=tokenizer)
        loss = trainer.train().training_loss
        saved = transformers.AutoTokenizer.from_pretrained(folder / "checkpoint-2")
        assert AutoTokenizer.from_pretrained(folder / "checkpoint-2").encode(TEXTS[0]) == tokenizer.encode(TEXTS[0])
        return loss, type(saved), saved.backend_tokenizer.encode(TEXTS[0]).ids

    assert same(use, name)[0] > 0


def test_datasets_map_in_processes(same):
    table = datasets.Dataset.from_dict({"text": TEXTS * 4})

    def mapped(tokenizer, processes):
        def encode(rows):
            encoded = tokenizer(rows["text"], truncation=True, max_length=8)
            return {**encoded, "library": [type(encoded).__module__.partition(".")[0]] * len(rows["text"])}

        return table.map(encode, batched=True, num_proc=processes)

    def use(tokenizer):
        results = [mapped(tokenizer, processes).to_dict() for processes in (2, None)]
        for result in results:  # `same` cannot see into the other processes
            assert set(result.pop("library")) == {type(tokenizer).__module__.partition(".")[0]}
        return results

    same(use, BERT)
    used, reloaded, changed = (AutoTokenizer.from_pretrained(BERT) for _ in range(3))
    changed.add_tokens("Owls")
    first, second, third, other = (mapped(each, None)._fingerprint for each in (used, used, reloaded, changed))
    assert first == second == third != other


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_data_loader_workers(method):
    tokenizer = AutoTokenizer.from_pretrained(BERT)
    expected = tokenizer(TEXTS)
    loader = torch.utils.data.DataLoader(TEXTS, 4, collate_fn=tokenizer, num_workers=1, multiprocessing_context=method)
    (batch,) = loader
    assert (batch, batch.word_ids(2)) == (expected, expected.word_ids(2))


def test_sentence_transformer_that_lowercases(same, tmp_path, monkeypatch):
    modules = sentence_transformers.sentence_transformer.modules

    def use(tokenizer):
        encoder(transformers.AutoModel, tokenizer).save_pretrained(tmp_path)
        monkeypatch.setattr(transformers.AutoProcessor, "from_pretrained", lambda *_, **__: tokenizer)
        module = modules.Transformer(str(tmp_path), do_lower_case=True)  # this edits the backend's normalizer
        model = sentence_transformers.SentenceTransformer(modules=[module, modules.Pooling(8)], device="cpu")
        model.max_seq_length = 12
        assert model.tokenizer is tokenizer
        model.save(str(tmp_path / str(isinstance(tokenizer, Tokenizer))), create_model_card=False)
        return model.encode(TEXTS, prompt="Query: ").tolist()

    assert len(same(use, ROBERTA)) == len(TEXTS)
