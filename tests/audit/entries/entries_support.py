"""Small tokenizers of every family, and the command's summary."""

import json

import polars as pl
import tokenizers
from support import cli, from_json
from tokenizers import models, normalizers, pre_tokenizers


def summary_of(*arguments):
    return json.loads(cli("vocab", *arguments, "--json").stdout)


def tokens(frame, condition):
    return frame.filter(condition)["token"].to_list()


def row_of(frame, token):
    return frame.row(by_predicate=pl.col("token") == token, named=True)


def numbered(names):
    return {name: number for number, name in enumerate(names)}


def built(model, pre_tokenizer=None, normalizer=None, special=()):
    """A tokenizer that Hugging Face's library has put together."""
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.normalizer = normalizer
    tokenizer.add_special_tokens(list(special))
    return from_json(tokenizer.to_str().encode())


def wordpiece(*names):
    model = models.WordPiece(numbered(["[UNK]", *names]), unk_token="[UNK]")
    return built(model, pre_tokenizers.BertPreTokenizer(), normalizers.BertNormalizer(), special=["[UNK]"])


def word_list(*names):
    """A tokenizer that runs on the library, and whose entries can be any text."""
    model = models.WordLevel(numbered(["[UNK]", *names]), unk_token="[UNK]")
    return built(model, pre_tokenizers.WhitespaceSplit())
