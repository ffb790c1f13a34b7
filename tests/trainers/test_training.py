"""A few steps of a tiny model on each Parquet export, set up by the lines that the export prints."""

import math

import datasets
import pytest
import torch
import transformers
import trl
from handover import conversations, export, model_folder, trained_in

import tokpipe

LONG_ROW = 1100  # past the 1,024 at which TRL cuts by default


@pytest.fixture(scope="module", params=["qwen3", "llama2"])
def data(request, tmp_path_factory):
    """A few documents, of 32-bit ids with a pad token, or of 16-bit ids with a BOS and without one."""
    folder = tmp_path_factory.mktemp("data")
    marks = {"eos": "<|endoftext|>"} if request.param == "qwen3" else {"bos": "<s>"}
    texts = [f"Document {number}." + " Some more words." * number for number in range(1, 24)]
    texts.append(" word" * LONG_ROW)
    return tokpipe.encode(texts, model_folder(request.param, folder), folder / "data", report=False, **marks)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.chdir(tmp_path)


def train_one_epoch(lines, data, **more_arguments):
    """Run some of the printed lines, and train. Return the trainer, and each row's ids and labels in the model."""
    config = transformers.LlamaConfig(
        vocab_size=data.tokenizer.vocab_size,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        max_position_embeddings=2048,
    )
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(config)
    on_a_cpu = {"use_cpu": True, "bf16": False, "report_to": [], "save_strategy": "no", "disable_tqdm": True}
    more = on_a_cpu | {"num_train_epochs": 1, "per_device_train_batch_size": 2, "per_device_eval_batch_size": 1}
    names = {"datasets": datasets, "transformers": transformers, "trl": trl, "model": model}
    names["more"] = more | more_arguments
    exec(
        lines.replace("max_length=None)", "max_length=None, **more)").replace("Arguments()", "Arguments(**more)"), names
    )

    trainer = names["trainer"]
    seen = []
    step = trainer.training_step

    def noting_step(model, inputs, *rest):
        seen.extend(zip(inputs["input_ids"], inputs["labels"], strict=True))
        return step(model, inputs, *rest)

    trainer.training_step = noting_step
    loss = trainer.train().training_loss
    assert loss == pytest.approx(math.log(config.vocab_size), rel=0.05)
    return trainer, seen


def trained_ids(seen):
    assert all(torch.equal(ids[labels != -100], labels[labels != -100]) for ids, labels in seen)
    return [labels[labels != -100].tolist() for _, labels in seen]


@pytest.mark.parametrize("last_trainer", ["# Or transformers", "# Or axolotl"], ids=["TRL", "Trainer"])
def test_hf(last_trainer, data, tmp_path):
    lines = export(data, tmp_path / "hf", "--format", "hf", "--validation", "20%")
    trainer, seen = train_one_epoch(lines.partition(last_trainer)[0], data)
    documents = [ids.tolist() for ids in tokpipe.Dataset(tmp_path / "hf")]
    assert max(map(len, documents)) > LONG_ROW
    assert sorted(trained_ids(seen)) == sorted(documents)
    assert math.isfinite(trainer.evaluate()["eval_loss"])


@pytest.mark.parametrize("flags", [["hf"], ["packed", "--pack", "best-fit", "--length", 128]], ids=["hf", "packed"])
def test_conversations(flags, tmp_path):
    data = conversations(tmp_path)
    lines = export(data, tmp_path / "export", "--format", *flags)
    _, seen = train_one_epoch(lines.partition("# Or transformers")[0], data, padding_free="packed" in flags)
    trained = [token for ids in trained_ids(seen) for token in ids]
    assert sorted(trained) == sorted(token for ids in trained_in(data) for token in ids)
    text = data.tokenizer.decode(trained)
    assert (text.count("<|im_end|>"), text.count("gpt"), text.count("human"), text.count("assistant")) == (32, 32, 0, 0)


@pytest.mark.parametrize(
    ("flags", "padding_free"),
    [
        (["--length", 100], False),
        (["--length", 100], True),
        (["--length", 100, "--pack", "best-fit"], True),
        (["--length", 100, "--pack", "best-fit", "--pad", "none"], False),
        (["--length", LONG_ROW, "--pack", "best-fit"], False),
    ],
)
def test_packed(flags, padding_free, data, tmp_path):
    lines = export(data, tmp_path / "packed", "--format", "packed", *flags)
    _, seen = train_one_epoch(lines, data, padding_free=padding_free)
    rows = datasets.load_dataset(str(tmp_path / "packed"))["train"]
    assert data.tokens % flags[1], "the last row is short"

    # Every token is trained on, but for the first of each sequence, which nothing comes before. No padding is.
    expected = []
    for row in rows:
        start = 0
        for length in row["seq_lengths"]:
            expected += row.get("labels", row["input_ids"])[start + 1 : start + length]
            start += length
    trained = sorted(token for ids in trained_ids(seen) for token in ids)
    assert trained == sorted(token for token in expected if token != -100)
    assert trained.count(data.tokenizer.eos_id) <= len(data)
    assert len(trained) >= data.tokens - len(data) - len(rows)
