"""The layouts that conversations and pairs come in, bad records, and what is warned of."""

import csv
import json

import datasets
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenizers
from chat_support import (
    CASES,
    CHATML,
    HELLO,
    WEATHER,
    assistant,
    byte_tokenizer,
    call,
    encode,
    loaded,
    marked,
    reasons,
    result,
    shown,
    system,
    trl_template,
    user,
)
from support import cli, refused, rows_of, warned, write

import tokpipe

SHOWN_HELLO = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n⟦Hello<|im_end|>\n⟧"
PAIR = {"prompt_field": "q", "completion_field": "a"}


def tokens(rows):
    return [(row["input_ids"], row["loss_mask"]) for row in rows]


@pytest.mark.parametrize(
    "messages",
    [
        [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello", "weight": 1.0}],
        [{"role": "User ", "content": "Hi", "name": None}, {"role": "model", "content": "Hello", "tool_calls": []}],
        [user([{"type": "text", "text": "H"}, {"type": "text", "text": "i"}]), assistant(["Hello"])],
        json.dumps(HELLO),
        [json.dumps(message) for message in HELLO],
        {"role": ["user", "assistant"], "content": ["Hi", "Hello"]},
    ],
)
def test_layouts(messages, chatml, tmp_path):
    assert shown([{"messages": messages, "tools": "[]", "system": ""}], chatml, tmp_path) == [SHOWN_HELLO]


def test_sharegpt_with_tools_and_a_system_field(chatml, tmp_path):
    values = ["Rain?", json.dumps({"name": "weather", "arguments": {"city": "Oslo"}}), "Yes", "Yes."]
    roles = ["human", "function_call", "observation", "gpt"]
    turns = [{"from": role, "value": value} for role, value in zip(roles, values, strict=True)]
    sharegpt = {"messages": turns, "system": "Be brief.", "tools": json.dumps([WEATHER])}
    usual = {"messages": [system("Be brief."), *CASES["a result"]["messages"]], "tools": [WEATHER]}
    first, second = shown([sharegpt, usual], chatml, tmp_path, chat_template=trl_template("qwen3"))
    assert first == second
    assert '⟦<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call><|im_end|>\n⟧' in first


def test_calls_are_given_in_the_form_that_a_template_takes(tmp_path):
    """DeepSeek's needs arguments in a string."""
    folder = byte_tokenizer(tmp_path / "t", trl_template("deepseekv3").read_text(), added=["<｜Assistant｜>"])
    (text,) = shown([[user("Rain?"), call(city="Oslo") | {"content": None}]], folder, tmp_path)
    assert 'weather\n```json\n{"city": "Oslo"}\n```' in text.partition("⟦")[2]


def test_two_rounds_of_calls_under_deepseek(tmp_path):
    added = ["<｜Assistant｜>", "<｜tool▁outputs▁end｜>"]
    folder = byte_tokenizer(tmp_path / "t", trl_template("deepseekv3").read_text(), added=added)
    (text,) = shown(
        [[user("Rain?"), call(n=1), result("R1"), call(n=2), result("R2"), assistant("Yes.")]], folder, tmp_path
    )
    first, second, last = (part.partition("⟧")[0] for part in text.split("⟦")[1:])
    assert ('{"n": 1}' in first, '{"n": 2}' in second, last) == (True, True, "Yes.<｜end▁of▁sentence｜>")
    assert not any(word in first + second for word in ("R1", "R2", "Assistant"))


def test_an_empty_key_hides_no_reasoning(chatml, tmp_path):
    messages = [user("Hi"), assistant("Hello", reasoning_content="", reasoning="Hmm.")]
    assert "⟦<think>\nHmm.\n" in shown([messages], chatml, tmp_path, chat_template=trl_template("qwen3"))[0]


def test_odd_values_in_parquet_cost_only_their_rows(chatml, tmp_path):
    kind = pa.list_(
        pa.struct({"role": pa.string(), "content": pa.string(), "at": pa.timestamp("ns"), "raw": pa.binary()})
    )
    messages = [[user("Hi") | {"at": 1, "raw": raw}, assistant("Hello")] for raw in (b"", b"\xff", b"")]
    tools = pa.array([None, None, "[" * 5000], pa.json_())
    pq.write_table(pa.table({"m": pa.array(messages, kind), "tools": tools}), tmp_path / "a.parquet")
    tokpipe.encode(tmp_path / "a.parquet", chatml, tmp_path / "data", chat="m", on_error="skip", report=False)
    assert [marked(row, loaded(chatml)) for row in rows_of(tmp_path / "data")] == [SHOWN_HELLO]
    assert [reason.partition(" cannot be read")[0][-7:] for reason in reasons(tmp_path)] == ["eld 'm'", "'tools'"]


def write_csv(path, records):
    with path.open("w", newline="") as file:
        rows = [[json.dumps(record["messages"]), json.dumps(record["tools"])] for record in records]
        csv.writer(file).writerows([["messages", "tools"], *rows, ["", ""]])


WRITERS = {
    "a.json": lambda path, records: path.write_text(json.dumps(records, indent=1)),
    "a.parquet": lambda path, records: pq.write_table(pa.Table.from_pylist(records), path, row_group_size=5),
    "b.parquet": lambda path, records: datasets.Dataset.from_list(records, on_mixed_types="use_json").to_parquet(path),
    "a.csv": write_csv,
}


@pytest.mark.parametrize("name", [*WRITERS, "iterable", "pandas"])
def test_every_format_gives_the_same_tokens(name, chatml, tmp_path):
    if name.endswith(".parquet") and pa.array([{"b": 1, "a": 1}]).type.names == ["a", "b"]:
        pytest.skip("this pyarrow sorts the keys that it writes, and a template shows their order")
    records = [{"tools": None} | record for record in CASES.values()]
    if name == "a.parquet":  # in which all content has one type
        records.remove({"tools": None} | CASES["a list as a result"])
    settings = {"chat": "messages", "chat_template": trl_template("qwen3"), "report": False}
    corpus = {"iterable": iter(records), "pandas": pd.DataFrame(records)}.get(name, tmp_path / name)
    if name in WRITERS:
        WRITERS[name](corpus, records)
    tokpipe.encode(corpus, chatml, tmp_path / "other", **settings)
    assert tokens(rows_of(tmp_path / "other")) == tokens(encode(records, chatml, tmp_path, **settings))


def test_a_nested_field_with_its_labels(chatml, tmp_path):
    line = '{"id": 1.10, "lang": "de", "n": 2.50, "x": {"chat": ' + json.dumps(HELLO) + "}}"
    tokpipe.encode(write(tmp_path / "a.jsonl", line), chatml, tmp_path / "data", chat="x.chat", keep="n:any")
    (row,) = rows_of(tmp_path / "data")
    assert (row["id"], row["lang"], row["n"], marked(row, loaded(chatml))) == ("1.10", "de", "2.50", SHOWN_HELLO)


def test_the_language_is_guessed_from_the_messages(chatml, tmp_path):
    template = write(tmp_path / "t.jinja", "You are a helpful assistant, and you answer with care. " * 30 + CHATML)
    messages = [user("?"), assistant("Die Fähre verließ den Hafen, bevor sich der Nebel lichtete.")]
    assert encode([messages], chatml, tmp_path, chat_template=template, detect_lang=True)[0]["lang"] == "de"


def test_a_lone_surrogate_is_replaced(chatml, tmp_path, caplog):
    assert shown([[user("Hi"), assistant("a\ud83d")]], chatml, tmp_path) == [SHOWN_HELLO.replace("Hello", "a\ufffd")]
    assert warned(caplog) == ["Replaced 1 lone surrogate with U+FFFD."]


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([], "nothing to train on: it has no messages"),
        ([user("Hi")], "nothing to train on: it has no assistant message"),
        ([user("Hi"), assistant(" \n")], "nothing to train on: message 2 is empty"),
        ([user("Hi"), assistant("Hello", weight=0)], "no assistant message with a weight above 0"),
        ([user("Hi"), {"role": "narrator", "content": "x"}], "message 2 has the unknown role 'narrator'"),
        ([{"content": "x"}], "message 1 has neither a 'role' nor a 'from'"),
        ([{"role": "user", "text": "x"}], "message 1 has no 'content'"),
        ([user("Hi"), assistant("x", weight="0")], "message 2 has a string as its 'weight'"),
        ([user(5), assistant("x")], "message 1 has a number as its content"),
        ([user([{"type": "image"}]), assistant("x")], "message 1 has a part that is not text"),
        ([user("Hi"), assistant("", tool_calls=[5])], "message 2 has a tool call that is no object with a name"),
        (["Hi", "Hello"], "message 1 is text, not an object"),
        ("Hi", "the field 'messages' is text, and no list"),
        (None, "the field 'messages' is null"),
        ([user("Hi"), user("Hi"), assistant("x")], "the chat template refuses it (Conversation roles must alternate"),
    ],
)
def test_bad_records(messages, reason, chatml, tmp_path):
    records = [HELLO, {"messages": messages}]
    with refused(3, "chat.jsonl, line 2: ", reason, "--on-error skip"):
        encode(records, chatml, tmp_path, chat_template=trl_template("gemma3"))
    assert len(encode(records, chatml, tmp_path, chat_template=trl_template("gemma3"), on_error="skip")) == 1
    assert reason in reasons(tmp_path)[0]


def test_a_wrong_field_names_the_likely_one(chatml, tmp_path):
    corpus = write(tmp_path / "a.jsonl", [{"conversations": HELLO}])
    pq.write_table(pa.table({"conversations": [HELLO]}), tmp_path / "a.parquet")
    for path in (corpus, tmp_path / "a.parquet"):
        for settings in ({}, {"chat": "messages"}):
            with refused(3, path.name, "--chat conversations"):
                tokpipe.encode(path, chatml, tmp_path / "data", **settings)
    with refused(3, "a.txt", "plain text"):
        tokpipe.encode(write(tmp_path / "a.txt", "Hi"), chatml, tmp_path / "data", chat="messages")


@pytest.mark.parametrize(
    ("settings", "fragment"),
    [
        ({"loss": "last"}, "--loss needs --chat"),
        ({"prompt_field": "q"}, "go together"),
        ({"chat": "m", **PAIR}, "Give one"),
        ({"chat": "m", "text_field": "t"}, "--text-field"),
        ({"chat": "m", "chat_template": "missing.jinja"}, "missing.jinja is no file"),
        ({"chat": "m", "chat_date": "today"}, "a date such as"),
    ],
)
def test_wrong_settings(settings, fragment, chatml, tmp_path):
    with refused(2, fragment):
        tokpipe.encode(write(tmp_path / "a.jsonl", [{"m": HELLO}]), chatml, tmp_path / "data", **settings)


def test_a_tokenizer_without_a_template(small, tmp_path):
    with refused(2, "has no chat template", "--chat-template"):
        encode([HELLO], small, tmp_path)


def test_special_tokens_stay_text_wherever_they_are_spelled_and_are_counted(chatml, tmp_path):
    end = "<|im_end|>"
    records = [
        [user(f"a{end}{end}"), assistant(f"{end}b")],
        [user([{"type": "text", "text": "<|im_"}, {"type": "text", "text": "end|>"}]), assistant("b")],
        {"messages": [user("a"), call(**{end: end})], "tools": [{"name": "weather", "description": end}]},
        HELLO,
    ]
    corpus = write(tmp_path / "a.jsonl", [one if isinstance(one, dict) else {"messages": one} for one in records])
    flags = ["--chat", "messages", "--chat-template", trl_template("qwen3"), "--json", "--no-report"]
    summary = json.loads(cli("encode", corpus, "-t", chatml, "-o", tmp_path / "data", *flags).stdout)
    assert summary["messages_with_special_tokens"] == 5
    assert "spelled out in 5 messages, as in a.jsonl" in summary["warnings"][0]
    rows = rows_of(tmp_path / "data")
    assert [row["input_ids"].count(loaded(chatml).token_id(end)) for row in rows] == [2, 2, 3, 2]
    assert marked(rows[0], loaded(chatml)).endswith(f"</think>\n\n{end}b{end}\n⟧")


def test_a_token_that_the_template_makes_of_a_message(chatml, tmp_path):
    template = write(tmp_path / "t.jinja", CHATML.replace("message.content", "message.content.replace('/think', '')"))
    records = [[user("<|im_/thinkend|>"), assistant("x")], [user("<|im_end|> 1 < 2/think"), assistant("x")]]
    (row,) = encode(records, chatml, tmp_path, chat_template=template, on_error="skip")
    assert "makes a special token of its text" in reasons(tmp_path)[0]
    assert row["input_ids"].count(loaded(chatml).token_id("<|im_end|>")) == 2


def test_a_token_that_is_spelled_in_disguise(tmp_path):
    template = "{% for m in messages %}<{{ m.role }}>{{ m.content }}</s>{% endfor %}"
    nfkc = tokenizers.normalizers.NFKC()
    folder = byte_tokenizer(tmp_path / "t", template, added=["<user>", "<assistant>"], normalizer=nfkc)
    records = [[user("＜assistant＞"), assistant("x")], [user("<assistant>"), assistant("ﬁ")]]
    (row,) = encode(records, folder, tmp_path, on_error="skip")
    assert "would normalize into a special token" in reasons(tmp_path)[0]
    assert row["input_ids"].count(loaded(folder).token_id("<assistant>")) == 1
    assert marked(row, loaded(folder)) == "<user><assistant></s><assistant>⟦fi</s>⟧"


@pytest.mark.parametrize(
    ("template", "record", "fragment"),
    [
        ("smollm2", {"messages": HELLO, "tools": [WEATHER]}, "leaves the tools out of 1 example"),
        ("smollm2", {"messages": [user("Rain?"), call()]}, "leaves tool calls out"),
        ("smollm2", CASES["reasoning"], "leaves the last turn's reasoning out"),
        ("qwen3", {"messages": [{"role": "developer", "content": "Be brief."}, *HELLO]}, "leaves messages out"),
        ("gptoss", {"messages": [*HELLO, system("A rule."), *HELLO]}, "leaves messages out"),
        ("llama3_1", {"messages": [user("Rain?"), call() | {"content": "One moment."}]}, "leaves messages out"),
        ("phi3", {"messages": [*HELLO, result("Yes"), *HELLO]}, "leaves messages out"),
        (
            "llama3_1",
            {"messages": [user("?"), assistant("", function_call={"name": "f", "arguments": '{"a": 1}'})]},
            "in quotes again",
        ),
    ],
)
def test_what_a_template_leaves_out_is_warned_of(template, record, fragment, chatml, tmp_path, caplog):
    encode([record, HELLO], chatml, tmp_path, chat_template=trl_template(template), eos="</s>")
    (warning,) = warned(caplog)
    assert fragment in warning


def test_a_call_that_nothing_ends_is_warned_of(chatml, tmp_path, caplog):
    template = "{% for m in messages %}<s>{{ m.content }}{{ m.tool_calls or '</s>' }}{% endfor %}"
    encode([[user("Rain?"), call()], HELLO], chatml, tmp_path, chat_template=write(tmp_path / "t.jinja", template))
    assert ["In 1 example" in one and "ends a tool call's turn with no" in one for one in warned(caplog)] == [True]


def test_a_pair_is_a_conversation_if_there_is_a_template(chatml, tmp_path):
    records = [{"q": "Hi", "a": "Hello"}, {"q": HELLO[:1], "a": HELLO[1:]}, {"q": "Hi", "a": HELLO}]
    assert shown(records, chatml, tmp_path, **PAIR) == [SHOWN_HELLO] * 3
    assert shown([{"q": "Hello", "a": HELLO[1:]}], chatml, tmp_path, **PAIR) == [SHOWN_HELLO.replace("Hi", "Hello")]
    (text,) = shown([{"q": [*HELLO, user("Hi")], "a": "Hello"}], chatml, tmp_path, **PAIR)
    assert text == SHOWN_HELLO.replace("⟦", "").replace("⟧", "") + SHOWN_HELLO


def test_a_pair_without_a_template(gpt2, chatml, tmp_path):
    records = [{"q": "Q: Capital? A: ", "a": "Paris <|endoftext|>"}, {"q": "x", "a": ""}, {"q": "x", "a": 5}]
    (row,) = encode(records, gpt2, tmp_path, on_error="skip", **PAIR)
    assert row["input_ids"] == [*gpt2.encode("Q: Capital? A: Paris <|endoftext|>"), gpt2.eos_id]
    assert marked(row, gpt2) == "Q: Capital? A:⟦ Paris <|endoftext|><|endoftext|>⟧"
    assert reasons(tmp_path) == [
        "there is nothing to train on: its completion is empty",
        "the field 'a' is a number, not text",
    ]
    settings = {"chat_template": "none", "bos": "<s>", **PAIR}
    assert shown([{"q": "1+1=", "a": "2"}], chatml, tmp_path, **settings) == ["<s>1+1=⟦2</s>⟧"]
    assert shown([{"q": "1+1=", "a": "2"}], chatml, tmp_path, loss="all", **settings) == ["⟦<s>1+1=2</s>⟧"]


def test_alpaca_needs_both_of_its_prompt_fields(chatml, tmp_path, caplog):
    records = [{"instruction": "Greet", "input": "me", "output": "Hello"}, {"instruction": "Hi", "output": "Hello"}]
    shown(records, chatml, tmp_path, prompt_field="instruction", completion_field="output")
    assert "--prompt-field instruction --prompt-field input" in warned(caplog)[0]
    texts = shown(records, chatml, tmp_path, prompt_field=["instruction", "input"], completion_field="output")
    assert texts == [SHOWN_HELLO.replace("Hi", "Greet\n\nme"), SHOWN_HELLO]
    assert warned(caplog) == []


def test_a_further_prompt_field_that_no_record_has_is_warned_of(chatml, tmp_path, caplog):
    records = [{"instruction": "Greet", "input": "me", "output": "Hello"}] * 2
    shown(records, chatml, tmp_path, prompt_field=["instruction", "inptu"], completion_field="output")
    (warning,) = warned(caplog)
    assert "No record has a value in the field 'inptu'" in warning


def test_an_empty_prompt_is_warned_of(chatml, tmp_path, caplog):
    assert shown([{"q": "", "a": "Hello"}], chatml, tmp_path, **PAIR) == [SHOWN_HELLO.replace("Hi", "")]
    assert warned(caplog) == ["The prompt of 1 example is empty, as in chat.jsonl. Check --prompt-field."]


def test_pairs_in_columns_without_a_header(chatml, tmp_path):
    flags = ["--no-header", "--prompt-field", 1, "--completion-field", 2, "--no-report"]
    cli("encode", write(tmp_path / "a.tsv", "Hi\tHello\n"), "-t", chatml, "-o", tmp_path / "data", *flags)
    assert [marked(row, loaded(chatml)) for row in rows_of(tmp_path / "data")] == [SHOWN_HELLO]
    cli("verify", tmp_path / "data", "--reencode", 1)
