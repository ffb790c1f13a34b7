"""Every template that TRL ships: the text is that of transformers, by the fast path and by the plain one alike."""

import datetime
import random
import re

import jinja2
import pytest
from chat_support import CASES, SPECIAL, byte_tokenizer, trl_template
from transformers.utils.chat_template_utils import render_jinja_template

import tokpipe
from tokpipe.chat.conversations import ConversationWriter
from tokpipe.chat.messages import Conversation, read_messages, read_plain
from tokpipe.corpus.chunks import BadRecordError
from tokpipe.settings.examples import Examples

VARIABLES = {"bos_token": "<s>", "eos_token": "</s>"}
TOKEN = re.compile(r"<[|｜][^<>\s'\"]+>|<\w+\|>|<\w+_of_\w+>|\[/?[A-Z_]{4,}\]|</?(?:assistant|user|system)>")
# These count part of an empty or unasked thinking block otherwise, or write text only if it comes in parts.
OTHER_MASKS = re.compile(r"nemotron|laguna|deepseekv4|qwen3_(\d|thinking)")
ONLY_PARTS = re.compile(r"idefics|smolvlm")
BITS = ["a", "Word", " ", " ", "\n", "\n", "\t", "é", "<think>", "</think>", "<tool_response>", "</tool_response>"]
BITS += ["/think", "/nothink", "/no_think", '"', "\\", "{", "%s", "\u2000", "\U00100000"]


@pytest.fixture(scope="module")
def oracles():
    return sorted(trl_template("any").parent.glob("*_training.jinja"))


@pytest.fixture(scope="module")
def tokenizer(oracles, tmp_path_factory):
    special = {token for path in oracles for token in TOKEN.findall(path.read_text())}
    folder = tmp_path_factory.mktemp("all")
    return tokpipe.Tokenizer.load(
        byte_tokenizer(folder, special=sorted({*special, *SPECIAL}), added=["<think>", "</think>"])
    )


def writer_of(source, tokenizer, loss="assistant"):
    settings = Examples(chat="messages", loss=loss, chat_date=str(datetime.date.today()))
    return ConversationWriter(source, VARIABLES, settings, tokenizer)


def by_transformers(record, source):
    try:
        texts, spans = render_jinja_template(
            [record["messages"]], record.get("tools"), None, source, return_assistant_tokens_mask=True, **VARIABLES
        )
    except (jinja2.TemplateError, TypeError):
        return None, None
    return texts[0], spans[0]


def places(spans):
    return {place for start, end in spans for place in range(start, end)}


@pytest.mark.slow
def test_texts_and_masks(oracles, tokenizer):
    masks_compared = 0
    uncertain = []
    for oracle in oracles:
        if ONLY_PARTS.match(oracle.name):
            continue
        source = trl_template(oracle.stem.removesuffix("_training")).read_text()
        writer = writer_of(source, tokenizer)
        for name, record in CASES.items():
            text, _ = by_transformers(record, source)
            if text is not None:
                conversation = Conversation(read_messages(record["messages"], "messages"), record.get("tools"))
                try:
                    example = writer.write(conversation, allow_special=False)
                except BadRecordError:
                    uncertain.append((oracle.stem, name))
                    continue
                assert example.text == text, (oracle.name, name)
                oracle_text, spans = by_transformers(record, oracle.read_text())
                if oracle_text == text and not OTHER_MASKS.match(oracle.name):
                    assert places(example.trained) == places(spans), (oracle.name, name)
                    masks_compared += 1
    assert masks_compared > 500
    assert all(template.startswith("deepseekv4") and "assistant" in name for template, name in uncertain)


def share_by_outlines(source, tokenizer, rounds):
    """Compare both paths on random conversations, and return the share that the fast one took."""
    rng = random.Random(0)
    writer = writer_of(source, tokenizer)
    taken = 0
    for _ in range(rounds):
        roles = ["system"] * rng.randrange(2) + ["user", "assistant"] * rng.randint(1, 2)
        bits = rng.sample(BITS, 3) + ["x"] * 4
        messages = [{"role": role, "content": "".join(rng.choices(bits, k=rng.randint(1, 5)))} for role in roles]
        if fast := writer.write_plain(read_plain(messages)):
            assert fast == writer.write(Conversation(messages))
            taken += 1
    return taken / rounds


@pytest.mark.slow
def test_the_fast_path_agrees_under_every_template(oracles, tokenizer):
    names = [oracle.stem.removesuffix("_training") for oracle in oracles]
    shares = {name: share_by_outlines(trl_template(name).read_text(), tokenizer, 60) for name in names}
    assert all(shares[name] > 0.3 for name in ("llama3_1", "qwen3", "gemma3", "deepseekv3", "gptoss", "smollm2"))


@pytest.mark.parametrize(
    ("expression", "is_foreseen"),
    [
        ("c", True),
        ("c | trim", True),
        ("c.lstrip() ~ c.rstrip()", True),
        ("c.strip('\n')", True),
        ("(c + ' ') | trim", True),
        ("c.split('a')[0]", True),
        ("c.replace('\n', ' ')", True),
        ("c ~ ('!' if 'Word' in c else '')", True),
        ("c ~ ('!' if c.startswith('a') or c == 'Word' else '')", True),
        ("c.strip('a')", False),
        ("c[:20]", False),
        ("c | upper", False),
        ("c | tojson", False),
        ("c | replace('a', 'b')", False),
        ("c | indent(2)", False),
        ("c.split() | join(' ')", False),
        ("'%s' % c", False),
        ("'{}'.format(c)", False),
        ("c ~ ('!' if c | length == 1 else '')", False),
        ("c ~ ('!' if 'a!' in c + '!' else '')", False),
        ("c ~ ('!' if c in 'xax' else '')", False),
        ("c ~ ('!' if c in ['x'] else '')", False),
        ("c ~ ('!' if c > 'w' and c < 'y' else '')", False),
        ("c ~ ('!' if c is lower else '')", False),
        ("c ~ {'x': '!'}.get(c, '')", False),
        ("c ~ {'x': '!'}[c]", False),
        ("c ~ ('!' if messages | selectattr('content', 'eq', 'x') | list else '')", False),
        ("[c]", False),
        ("c ~ ('!' if 'Word' in (m ~ '') else '')", False),
        ("'' | safe + c", False),
    ],
)
def test_the_fast_path_is_taken_only_where_the_text_makes_no_difference(expression, is_foreseen, tokenizer):
    source = "{% for m in messages %}{% set c = m.content %}<s>{{ m.role }}:{{ " + expression + " }}</s>{% endfor %}"
    assert (share_by_outlines(source, tokenizer, 150) > 0) == is_foreseen
