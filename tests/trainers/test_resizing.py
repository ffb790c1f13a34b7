"""The lines under "Resize the model" in the docs, on tiny models of each build."""

import json
import re

import pytest
import torch
import transformers
from handover import ROOT, SAMPLE

import tokpipe

SECTION = (ROOT / "docs/pruning.md").read_text().partition("\n## Resize the model\n")[2]
LINES = re.search(r"```python\n(.*?)```", SECTION, re.DOTALL)[1]

SIZE = 600
SPECIAL = ["<pad>", "<s>", "</s>", "<image>"]  # the last ids, so that pruning moves them
PAD, BOS, EOS, IMAGE = range(SIZE - len(SPECIAL), SIZE)
IDS = {"pad_token_id": PAD, "bos_token_id": BOS, "eos_token_id": EOS}
LAYER = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
DECODER = IDS | LAYER | {"vocab_size": SIZE, "num_key_value_heads": 1}
BART = {f"{half}_{key}": 1 for half in ("encoder", "decoder") for key in ("layers", "attention_heads", "ffn_dim")}
T5 = {"d_model": 8, "d_kv": 8, "d_ff": 8, "num_layers": 1, "num_heads": 1}

MODELS = {
    "tied, with spare rows": (
        "AutoModelForCausalLM",
        lambda: transformers.Qwen3Config(**DECODER | {"vocab_size": SIZE + 40}, tie_word_embeddings=True),
    ),
    "untied, with a bias": ("AutoModelForCausalLM", lambda: transformers.PhiConfig(**DECODER)),
    "nested, with a row too few": (
        "AutoModelForCausalLM",
        lambda: transformers.Gemma3Config(
            text_config=DECODER | {"vocab_size": SIZE - 1, "head_dim": 8},
            vision_config=LAYER | {"image_size": 4, "patch_size": 2},
            mm_tokens_per_image=4,
            image_token_index=IMAGE,
        ),
    ),
    "tied, with a bias": ("AutoModelForMaskedLM", lambda: transformers.BertConfig(vocab_size=SIZE, **IDS, **LAYER)),
    "with a bias apart": (
        "AutoModelForSeq2SeqLM",
        lambda: transformers.BartConfig(vocab_size=SIZE, d_model=8, decoder_start_token_id=EOS, **IDS, **BART),
    ),
    "untied, though its configuration ties": (
        "AutoModelForSeq2SeqLM",
        lambda: transformers.T5Config(vocab_size=SIZE, decoder_start_token_id=EOS, **IDS, **T5),
    ),
    "without a head": ("AutoModel", lambda: transformers.BertConfig(vocab_size=SIZE, **IDS, **LAYER)),
}


@pytest.fixture(scope="module")
def tokenizers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizers")
    tokpipe.train(SAMPLE, folder / "base", vocab_size=SIZE, special=SPECIAL, workers=1)
    tokpipe.prune(folder / "base", SAMPLE, folder / "pruned", vocab_size=400, workers=1)
    tokpipe.train(SAMPLE, folder / "extended", extend=folder / "base", vocab_size=SIZE + 40, workers=1)
    return folder


def random_model(auto_class, config):
    """A model in which even the biases differ from id to id."""
    torch.manual_seed(0)
    model = auto_class.from_config(config).eval()
    if config.model_type == "t5":  # as Flan-T5 is loaded
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor.normal_()
    if model.can_generate():
        model.generation_config.eos_token_id = [EOS, PAD]
        model.generation_config.suppress_tokens = [BOS, PAD - 1]  # the rarest entry, which pruning drops
    return model


def outputs(model, ids):
    """The logits at each place, or without a head the hidden states."""
    batch = torch.tensor([ids])
    to_decoder = {"decoder_input_ids": batch} if model.config.is_encoder_decoder else {}
    return model(batch, **to_decoder)[0][0]


def is_tied(model):
    head = model.get_output_embeddings()
    return head is not None and head.weight is model.get_input_embeddings().weight


@pytest.mark.parametrize("change", ["pruned", "extended"])
@pytest.mark.parametrize("build", MODELS)
@torch.no_grad()
def test_the_resized_model_computes_what_the_old_one_did(build, change, tokenizers, tmp_path, monkeypatch):
    class_name, make_config = MODELS[build]
    auto_class = getattr(transformers, class_name)
    monkeypatch.chdir(tmp_path)
    old = random_model(auto_class, make_config())
    old.save_pretrained("base-model")
    (tmp_path / "pruned").symlink_to(tokenizers / change)
    exec(LINES.replace("AutoModelForCausalLM", class_name), {})

    new = auto_class.from_pretrained("resized-model")
    tokenizer = transformers.AutoTokenizer.from_pretrained("resized-model")
    id_map = json.loads((tmp_path / "pruned/id_map.json").read_bytes())
    old_rows = old.get_input_embeddings().weight
    new_rows = new.get_input_embeddings().weight
    with_rows = [new_id for new_id, old_ids in enumerate(id_map) if max(old_ids) < len(old_rows)]
    assert len(new_rows) == len(tokenizer) == len(id_map) <= len(with_rows) + 1
    assert all(torch.equal(new_rows[new_id], old_rows[id_map[new_id]].mean(0)) for new_id in with_rows)
    assert is_tied(new) == is_tied(old)

    # A logit is linear in its row and its bias, so a new id's is the mean of its old ids'.
    new_input = [*tokenizer.convert_tokens_to_ids(["<s>", "t", "Ġ", "</s>"]), 300]
    before = outputs(old, [id_map[new_id][0] for new_id in new_input])
    after = outputs(new, new_input)
    if new.get_output_embeddings() is not None:
        before = torch.stack([before[:, id_map[new_id]].mean(1) for new_id in with_rows], 1)
        after = after[:, with_rows]
    torch.testing.assert_close(after, before, atol=1e-4, rtol=1e-4)
    assert_ids_are_renumbered(new, tokenizer, change)


def assert_ids_are_renumbered(new, tokenizer, change):
    pad, bos, eos, image = tokenizer.convert_tokens_to_ids(SPECIAL)
    config = new.config.get_text_config()
    assert (config.pad_token_id, config.bos_token_id, config.eos_token_id) == (pad, bos, eos)
    assert getattr(new.config, "image_token_index", image) == image
    assert getattr(new.config, "decoder_start_token_id", eos) == eos
    if new.can_generate():
        assert new.generation_config.eos_token_id == [eos, pad]
        assert new.generation_config.suppress_tokens == ([bos] if change == "pruned" else [BOS, PAD - 1])
