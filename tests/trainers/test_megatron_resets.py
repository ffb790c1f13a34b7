"""Megatron's GPTDataset, set up by the lines that an export prints, finds the end of each document."""

import argparse
import shlex

import numpy as np
import pytest
from handover import SAMPLE, export, model_folder
from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
from megatron.core.datasets.utils import get_blend_from_list
from megatron.core.tokenizers import MegatronTokenizer

import tokpipe

LENGTH = 512


def build(lines):
    parser = argparse.ArgumentParser()
    for flag in ("--train-data-path", "--valid-data-path"):
        parser.add_argument(flag, nargs="+")
    parser.add_argument("--tokenizer-type", choices=["HuggingFaceTokenizer"])
    parser.add_argument("--tokenizer-model")
    arguments = parser.parse_args(shlex.split(lines, comments=True))
    config = GPTDatasetConfig(
        random_seed=1,
        sequence_length=LENGTH,
        blend_per_split=[*map(get_blend_from_list, (arguments.train_data_path, arguments.valid_data_path)), None],
        tokenizer=MegatronTokenizer.from_pretrained(arguments.tokenizer_model, {"library": "huggingface"}),
        reset_position_ids=True,
        reset_attention_mask=True,
        eod_mask_loss=True,
    )
    return BlendedMegatronDatasetBuilder(GPTDataset, [None, None, None], lambda: True, config).build()


@pytest.mark.parametrize(
    ("model", "marks"),
    [
        ("qwen3", {"eos": "<|endoftext|>"}),
        ("llama3.1", {"eos": "<|end_of_text|>", "bos": "<|begin_of_text|>"}),
        ("gemma3", {"eos": "<eos>", "bos": "<bos>"}),
        ("deepseek-v3", {"bos": "<｜begin▁of▁sentence｜>"}),
        ("mistral-v0.3", {"bos": "<s>"}),
    ],
)
def test_positions_and_attention_start_anew_with_each_document(model, marks, tmp_path):
    data = tokpipe.encode(SAMPLE, model_folder(model, tmp_path), tmp_path / "data", report=False, **marks)
    train, val, _ = build(export(data, tmp_path / "megatron", "--format", "megatron", "--validation", "20%"))
    documents = {tuple(ids.tolist()) for ids in data}
    whole = 0
    for sample in [*(train[k] for k in range(len(train))), val[0]]:
        tokens = sample["tokens"].numpy()
        starts = np.flatnonzero(sample["position_ids"] == 0)
        for ids in np.split(tokens, starts[1:])[1:-1]:
            assert tuple(ids.tolist()) in documents
            whole += 1
        assert np.array_equal(sample["loss_mask"] == 0, tokens == data[0][-1])
        is_seen_by_last = ~sample["attention_mask"][0, -1]
        assert np.flatnonzero(is_seen_by_last).tolist() == list(range(starts[-1], LENGTH))
    assert whole > len(data) / 3


def test_the_folder_of_its_stale_cache_is_named(tmp_path):
    data = tokpipe.encode(SAMPLE, tokpipe.train(SAMPLE, vocab_size=300), tmp_path / "data", report=False)
    build(export(data, tmp_path / "megatron", "--format", "megatron", "--validation", "20%"))
    assert "warnings" not in tokpipe.export(data, tmp_path / "megatron", format="megatron", validation=0.2)
    summary = tokpipe.export(data, tmp_path / "megatron", format="megatron", validation=0.3, overwrite=True)
    (warning,) = summary["warnings"]
    caches = [str(path.parent) for path in tmp_path.rglob("GPTDataset_indices")]
    assert len(caches) == 2
    assert all(cache in warning for cache in caches)
