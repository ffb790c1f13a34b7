"""A template is somebody else's program."""

import pytest
from chat_support import CHATML, HELLO, assistant, encode, reasons, user
from support import refused, write

RUNAWAYS = [
    "{% for a in range(99999) %}{% for b in range(99999) %}some text{% endfor %}{% endfor %}",
    "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
    "{% set kept %}{% for a in range(99999) %}{{ 'x' * 9999 }}{% endfor %}{% endset %}",
    "{% set n = namespace(t='x') %}{% for a in range(99) %}{% set n.t = n.t ~ n.t %}{% endfor %}",
    "{% set n = namespace(t=[1]) %}{% for a in range(99) %}{% set n.t = n.t + n.t %}{% endfor %}",
    "{% set n = namespace(t=9) %}{% for a in range(99) %}{% set n.t = n.t * n.t %}{% endfor %}",
    "{% macro twice(t) %}{{ twice(t + t) }}{% endmacro %}{{ twice('x') }}",
    "{{ 'x' * 10 ** 12 }}",
    "{{ [1] * 10 ** 12 }}",
    "{{ 9 ** (9 ** 9) }}",
    "{{ 'x'.ljust(10 ** 12) }}",
    "{{ 'x' | center(10 ** 12) }}",
    "{{ ('x\n' * 99999) | indent(99999) }}",
    "{{ ('x' * 99999).replace('x', 'y' * 99999) }}",
    "{{ range(99999) | join('y' * 99999) }}",
    "{{ range(99999) | map('string') | join('y' * 99999) }}",
    "{{ range(99999) | map('center', 999999) | list | length }}",
    "{{ '%999999999999s' % 'x' }}",
    "{{ '{:999999999999}'.format('x') }}",
    "{{ [[1]] | tojson(indent=10 ** 12) }}",
]


@pytest.mark.parametrize("runaway", RUNAWAYS)
def test_a_runaway_is_stopped(runaway, chatml, tmp_path):
    with refused(2, "t.jinja cannot be used", "was stopped"):
        encode([HELLO], chatml, tmp_path, chat_template=write(tmp_path / "t.jinja", runaway + CHATML))


def test_one_that_a_conversation_sets_off_is_a_bad_record(chatml, tmp_path):
    template = write(
        tmp_path / "t.jinja", "{% if messages[0].content == 'go' %}" + RUNAWAYS[7] + "{% endif %}" + CHATML
    )
    rows = encode([HELLO, [user("go"), assistant("No")]], chatml, tmp_path, chat_template=template, on_error="skip")
    assert len(rows) == 1
    assert "past the limit of 1,00" in reasons(tmp_path)[0]


def test_the_limit_grows_with_the_conversation(chatml, tmp_path):
    (row,) = encode([[user("Hi"), assistant("word " * 400_000, name="x")]], chatml, tmp_path)
    assert sum(row["loss_mask"]) == 2_000_002


@pytest.mark.parametrize(
    "forbidden",
    [
        "{{ messages.__class__.__mro__ }}",
        "{{ messages[0]['__class__'].mro() }}",
        "{{ raise_exception.__globals__.keys() }}",
        "{{ namespace().__dict__.items() }}",
        "{{ strftime_now.__self__.now() }}",
        "{{ '{0.__class__.__mro__}'.format(messages) }}",
        "{{ messages.append(1) }}",
        "{{ messages[0].pop('role') }}",
        "{% include 'other' %}",
    ],
)
def test_the_sandbox_holds(forbidden, chatml, tmp_path):
    with refused(3, "line 1", "the chat template refuses it"):
        encode([HELLO], chatml, tmp_path, chat_template=write(tmp_path / "t.jinja", forbidden + CHATML))


@pytest.mark.parametrize(
    ("template", "fragment"),
    [("a\n{% for %}", "not valid Jinja, on line 2"), ("{{ [1] | random }}", "random"), ("", "holds no chat template")],
)
def test_a_template_that_is_none(template, fragment, chatml, tmp_path):
    with refused(2, "t.jinja", fragment):
        encode([HELLO], chatml, tmp_path, chat_template=write(tmp_path / "t.jinja", template))
