"""A tiny model trains on the rows of `pack --chat`."""

import json
from pathlib import Path

import pytest

import tokenmill

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytest.importorskip("accelerate")

TINY = Path(__file__).parents[2] / "examples/tiny"
LENGTH = 96


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chats")
    turns = ([("human", f"Is {number**3} a number?"), ("gpt", "Yes, it is.")] for number in range(40))
    records = [{"conversations": [{"from": role, "value": text} for role, text in chat]} for chat in turns]
    (folder / "chats.json").write_text(json.dumps(records))
    return tokenmill.pack(TINY, folder / "chats.json", folder / "out", chat=True)


@pytest.fixture
def model(packed):
    transformers.set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=packed.manifest["tokenizer"]["vocab_size"], use_cache=False, **sizes)
    return transformers.LlamaForCausalLM(config)


def test_trainer_learns_the_replies(model, packed, tmp_path):
    arguments = transformers.TrainingArguments(
        tmp_path, max_steps=25, learning_rate=0.05, per_device_train_batch_size=2, logging_steps=1,
        save_strategy="no", report_to=[], use_cpu=True, disable_tqdm=True,
    )  # fmt: skip
    trainer = transformers.Trainer(model, arguments, train_dataset=packed.sequences(LENGTH, seed=0))
    trainer.train()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    assert losses[-1] < losses[0] / 4


@torch.no_grad()
def test_packed_rows_have_the_loss_of_their_chats_one_by_one(model, packed):
    for weights in model.parameters():
        weights.normal_()  # so that attending to another chat would show
    rows = packed.sequences(LENGTH, seed=0)
    assert len(rows) <= len(packed) / 2
    [batch] = torch.utils.data.DataLoader(rows, batch_size=len(rows))
    total = 0
    for index, document in enumerate(packed):
        ids, mask = (torch.tensor([values.tolist()]) for values in (document, packed.loss_mask(index)))
        total += model(ids, labels=ids.where(mask == 1, -100)).loss.item() * mask.sum().item()
    assert model(**batch).loss.item() == pytest.approx(total / packed.manifest["trained_tokens"], rel=1e-5)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded", "ignore:This DataLoader will create")
def test_any_number_of_workers_gives_the_same_batches(packed):
    def batches(**options):
        loader = torch.utils.data.DataLoader(packed.sequences(LENGTH, seed=1), batch_size=3, **options)
        return [{name: values.tolist() for name, values in batch.items()} for batch in loader]

    assert batches(num_workers=2, multiprocessing_context="fork") == batches()
