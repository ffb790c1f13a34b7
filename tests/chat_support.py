"""Conversations, templates and tokenizers for the tests of fine-tuning data. The text is model-written."""

import functools
import itertools
import json
import sys
from pathlib import Path

import pytest
import tokenizers
from support import rows_of, sample_records, write

import tokpipe

CHATML = (
    "{% for message in messages %}{{ '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
SPECIAL = ["<s>", "</s>", "<|im_start|>", "<|im_end|>"]
WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "The weather <now>, in °C.",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string", "description": "Its name."}},
            "required": ["city"],
        },
    },
}


def system(content):
    return {"role": "system", "content": content}


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def call(**arguments):
    function = {"name": "weather", "arguments": arguments}
    return assistant("", tool_calls=[{"type": "function", "id": "abcdefgh1", "function": function}])


def result(content):
    return {"role": "tool", "content": content, "tool_call_id": "abcdefgh1"}


HELLO = [user("Hi"), assistant("Hello")]
TWO_TURNS = [*HELLO, user("More?"), assistant("No.")]
CASES = {
    "one turn": {"messages": HELLO},
    "system": {"messages": [system("Be brief."), *TWO_TURNS]},
    "ends with the user": {"messages": [*HELLO, user("Bye")]},
    "starts with the assistant": {"messages": [assistant("Welcome!"), *HELLO]},
    "blanks": {"messages": [user(" Hi\n"), assistant("\n\n Hello \n"), user("\tso"), assistant(" ok")]},
    "the same words": {"messages": [user("assistant"), assistant("assistant"), user("user\n"), assistant("user")]},
    "decomposed": {"messages": [user("cafe\u0301 😀"), assistant("\u0301e\u0301 𝐀 中文"), *HELLO]},
    "an empty turn": {"messages": [user("Hi"), assistant(""), *HELLO]},
    "reasoning": {"messages": [user("Hi"), assistant("Hello", reasoning_content="Hmm.")]},
    "earlier reasoning": {
        "messages": [user("Hi"), assistant("A", thinking="So."), user("?"), assistant("B", thinking="Ah.")]
    },
    "reasoning in the text": {"messages": [user("Hi"), assistant("<think>\nHmm\n</think>\n\nHello")]},
    "a call": {"messages": [user("Rain?"), call(city="Tromsø", days=2, low=-0.5)], "tools": [WEATHER]},
    "a list as a result": {"messages": [user("Where?"), call(), result(["Oslo", {"text": "Rome"}]), *HELLO[1:]]},
    "a result": {"messages": [user("Rain?"), call(city="Oslo"), result("Yes"), assistant("Yes.")], "tools": [WEATHER]},
}


def make_conversations(count):
    """Distinct conversations of one to three exchanges, in many languages."""
    texts = itertools.cycle(record["text"] for record in sample_records())
    records = []
    for number in range(count):
        messages = [system("Be brief.")] if number % 4 == 0 else []
        for _ in range(1 + number % 3):
            messages += [user(f"{number} {next(texts)[:30]}"), assistant(next(texts)[: 10 + number % 60])]
        records.append({"id": f"c{number}", "messages": messages, "score": number % 5})
    return records


def trl_template(name):
    folder = Path(sys.prefix, "trl/trl/chat_templates")
    if not folder.exists():
        pytest.skip("needs TRL's templates, which scripts/test installs")
    return folder / f"{name}.jinja"


def byte_tokenizer(folder, template=CHATML, special=SPECIAL, added=(), normalizer=None):
    """A folder with a tokenizer of bytes and added tokens."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({name: n for n, name in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    if normalizer:
        tokenizer.normalizer = normalizer
    tokenizer.add_special_tokens(list(special))
    tokenizer.add_tokens(list(added))
    write(folder / "tokenizer.json", tokenizer.to_str())
    write(
        folder / "tokenizer_config.json",
        json.dumps({"bos_token": "<s>", "eos_token": "</s>", "chat_template": template}),
    )
    return folder


def encode(records, tokenizer, folder, **settings):
    """Encode some records, or lists of messages, into `folder/data`. Return its rows."""
    records = [record if isinstance(record, dict) else {"messages": record} for record in records]
    fields = {} if "completion_field" in settings else {"chat": "messages"}
    corpus = write(folder / "chat.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    tokpipe.encode(corpus, tokenizer, folder / "data", **({"report": False, "overwrite": True} | fields | settings))
    return rows_of(folder / "data")


def marked(row, tokenizer):
    """A row's text, with what is trained on in brackets."""
    runs = itertools.groupby(zip(row["input_ids"], row["loss_mask"], strict=True), key=lambda pair: pair[1])
    texts = (
        (is_trained, b"".join(tokenizer.token_bytes(token) for token, _ in run).decode()) for is_trained, run in runs
    )
    return "".join(f"⟦{text}⟧" if is_trained else text for is_trained, text in texts)


@functools.cache
def loaded(folder):
    return tokpipe.Tokenizer.load(folder)


def shown(records, folder, tmp_path, **settings):
    """The marked text of each of some records."""
    return [marked(row, loaded(folder)) for row in encode(records, loaded(folder), tmp_path, **settings)]


def reasons(folder):
    return [json.loads(line)["reason"] for line in (folder / "data/rejected.jsonl").read_text().splitlines()]
