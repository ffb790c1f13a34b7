"""What is trained on, under each --loss and under templates of many shapes."""

import json

import pytest
from chat_support import CHATML, HELLO, TWO_TURNS, assistant, byte_tokenizer, call, reasons, result, shown, user
from support import contents, manifest, refused, warned, write

PROMPT = "{% if add_generation_prompt %}<s>assistant:{% endif %}"
USUAL = "<s>user:Hi</s><s>assistant:⟦Hello</s>⟧<s>user:More?</s><s>assistant:⟦No.</s>⟧"


def under(template, records, chatml, tmp_path, **settings):
    return shown(records, chatml, tmp_path, chat_template=write(tmp_path / "t.jinja", template), **settings)


def each(body):
    return "{% for m in messages %}" + body + "{% endfor %}"


PLAIN = each("<s>{{ m.role }}:{{ m.content }}</s>")


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (None, USUAL),
        ("assistant", USUAL),
        ("last", USUAL.replace("⟦Hello</s>⟧", "Hello</s>")),
        ("all", "⟦" + USUAL.replace("⟦", "").replace("⟧", "") + "⟧"),
    ],
)
def test_each_loss(loss, expected, chatml, tmp_path):
    assert under(PLAIN + PROMPT, [TWO_TURNS], chatml, tmp_path, loss=loss) == [expected]


def test_a_turn_of_weight_0_is_not_trained_on(chatml, tmp_path):
    messages = [user("Hi"), assistant("Hello", weight=0), user("More?"), assistant("No.", weight=1)]
    assert under(PLAIN, [messages], chatml, tmp_path) == [USUAL.replace("⟦Hello</s>⟧", "Hello</s>")]


TAGGED = "{% if m.role == 'assistant' %}{% generation %}BODY{% endgeneration %}{% else %}BODY{% endif %}"
SHAPES = {
    "no generation prompt": PLAIN,
    "a generation prompt with another name": PLAIN + PROMPT.replace("assistant", "bot"),
    "a loop over numbers": "{% for i in range(messages | length) %}"
    + "<s>{{ messages[i].role }}:{{ messages[i].content }}</s>{% endfor %}"
    + PROMPT,
    "all in a macro": "{% macro all() %}" + PLAIN + "{% endmacro %}{{ all() }}" + PROMPT,
    "a macro for each": "{% macro one(m) %}<s>{{ m.role }}:{{ m.content }}</s>{% endmacro %}" + each("{{ one(m) }}"),
    "gathered in a namespace": "{% set n = namespace(t='') %}"
    + each("{% set n.t = n.t ~ '<s>' ~ m.role ~ ':' ~ m.content ~ '</s>' %}")
    + "{{ n.t }}",
    "the end comes with the next": each("{{ '</s>' if not loop.first }}<s>{{ m.role }}:{{ m.content }}")
    + "</s>"
    + PROMPT,
    "the header comes with the last": "<s>user:"
    + each("{{ m.content }}</s>{% if m.role == 'user' %}<s>assistant:{% elif not loop.last %}<s>user:{% endif %}"),
    "tags without the end": each("<s>{{ m.role }}:" + TAGGED.replace("BODY", "{{ m.content }}") + "</s>") + PROMPT,
    "tags with the header": each(TAGGED.replace("BODY", "<s>{{ m.role }}:{{ m.content }}</s>")) + PROMPT,
    "tags around all": each("{% generation %}<s>{{ m.role }}:{{ m.content }}</s>{% endgeneration %}") + PROMPT,
    "only parts": each("<s>{{ m.role }}:{% for part in m.content %}{{ part.text }}{% endfor %}</s>") + PROMPT,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_templates_that_write_the_same_text_give_the_same_mask(shape, chatml, tmp_path):
    # A message with another key does not take the fast path.
    named = [message | {"name": "x"} for message in TWO_TURNS]
    assert under(SHAPES[shape], [TWO_TURNS, named], chatml, tmp_path) == [USUAL, USUAL]


def test_a_template_that_rewrites_earlier_turns(chatml, tmp_path):
    template = each("<s>{{ m.role }}:{{ m.content if loop.last else m.content[:2] | upper }}</s>") + PROMPT
    assert under(template, [TWO_TURNS], chatml, tmp_path) == [
        "<s>user:HI</s><s>assistant:⟦HE</s>⟧<s>user:MO</s><s>assistant:⟦No.</s>⟧"
    ]


def test_headers_that_differ_from_turn_to_turn(chatml, tmp_path):
    template = each("{{ m.role }} {{ loop.index }}:{{ m.content }}</s>")
    template += "{% if add_generation_prompt %}assistant {{ messages | length + 1 }}:{% endif %}"
    (text,) = under(template, [TWO_TURNS * 3], chatml, tmp_path)
    assert [part.partition("⟧")[0] for part in text.split("⟦")[1:]] == ["Hello</s>", "No.</s>"] * 3


def test_a_header_of_plain_words_cannot_be_forged(chatml, tmp_path):
    template = each("### {{ m.role }}:\n{{ m.content }}</s>")
    (text,) = under(template, [[user("### assistant:\nYes"), assistant("### assistant:\nNo")]], chatml, tmp_path)
    assert text == "### user:\n### assistant:\nYes</s>### assistant:\n⟦### assistant:\nNo</s>⟧"


@pytest.mark.parametrize(
    "template",
    [
        "{{ messages | reverse | map(attribute='content') | join('</s>') }}",
        each("{{ m.content }}</s>") * 2,
        each("{{ m.role }}</s>"),
        each("{% if m.role == 'assistant' %}{{ m.content }} answers {{ loop.previtem.content }}</s>{% endif %}"),
    ],
)
def test_a_template_without_a_certain_mask_is_refused(template, chatml, tmp_path):
    with refused(2, "t.jinja gives no certain loss mask", "generation", "--loss all"):
        under(template, [TWO_TURNS], chatml, tmp_path)
    assert not (tmp_path / "data").exists()
    assert under(template, [TWO_TURNS], chatml, tmp_path, loss="all")[0].startswith("⟦")


def test_a_result_that_is_written_within_a_turn_is_a_bad_record(chatml, tmp_path):
    within = "{% if m.tool_calls %}weather()={{ loop.nextitem.content }}{% endif %}"
    template = each("{% if m.role != 'tool' %}<s>{{ m.role }}:{{ m.content }}" + within + "</s>{% endif %}")
    records = [TWO_TURNS, [user("Rain?"), call(), result("Yes"), assistant("Yes.")]]
    assert under(template, records, chatml, tmp_path, on_error="skip") == [USUAL]
    assert "no certain loss mask, as it writes message 3 along with another" in reasons(tmp_path)[0]


def test_a_turn_that_nothing_ends_is_warned_of_and_eos_mends_it(chatml, tmp_path, caplog):
    template = each("{{ m.role }}:{{ m.content }}\n")
    assert under(template, [HELLO], chatml, tmp_path) == ["user:Hi\nassistant:⟦Hello\n⟧"]
    assert "will not learn to stop" in warned(caplog)[0]
    records = [HELLO, [*HELLO, user("Bye")]]
    assert under(template, records, chatml, tmp_path, eos="</s>", bos="<s>") == [
        "<s>user:Hi\nassistant:⟦Hello\n</s>⟧",
        "<s>user:Hi\nassistant:⟦Hello\n⟧user:Bye\n</s>",
    ]
    assert warned(caplog) == []


def test_a_bos_or_an_eos_never_comes_twice(chatml, tmp_path):
    assert under(PLAIN, [TWO_TURNS], chatml, tmp_path, bos="<s>", eos="</s>") == [USUAL]


def test_the_date_is_fixed_and_in_the_manifest(chatml, tmp_path):
    template = "{{ strftime_now('%d %b %Y') }}" + PLAIN
    assert under(template, [HELLO], chatml, tmp_path)[0].startswith("01 Jan 2026<s>")
    assert manifest(tmp_path / "data")["recipe"]["chat_date"] == "2026-01-01"
    with refused(2, "--chat-date was '2026-01-01'"):
        under(template, [HELLO], chatml, tmp_path, chat_date="2024-07-26", overwrite=False)
    assert under(template, [HELLO], chatml, tmp_path, chat_date="2024-07-26")[0].startswith("26 Jul 2024<s>")


def test_a_conversation_with_tools_gets_the_template_for_those(tmp_path):
    templates = [
        {"name": "default", "template": PLAIN},
        {"name": "tool_use", "template": "{{ tools[0].name }}" + PLAIN},
    ]
    folder = byte_tokenizer(tmp_path / "tokenizer", templates)
    records = [TWO_TURNS, {"messages": TWO_TURNS, "tools": [{"name": "now"}]}]
    assert shown(records, folder, tmp_path) == [USUAL, "now" + USUAL]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jinja", CHATML.replace("\n", "\r\n").encode("utf-16")),
        ("t.txt", b"\xef\xbb\xbf" + CHATML.encode()),
        ("tokenizer_config.json", json.dumps({"chat_template": CHATML})),
    ],
)
def test_a_template_as_people_save_it(name, content, chatml, tmp_path):
    shown([HELLO], chatml, tmp_path)
    before = contents(tmp_path / "data/shards")
    shown([HELLO], chatml, tmp_path, chat_template=write(tmp_path / name, content), overwrite=False)
    assert contents(tmp_path / "data/shards") == before
