#!/usr/bin/env python3
"""Writes tests/data/reference/chat.json: what transformers makes of small pieces of Jinja, and of
conversations with tools and reasoning. A piece on which it fails has null."""

import json
from pathlib import Path
from typing import Any

import transformers
from chat_conversations import CONVERSATIONS, apply
from make_text_cases import short_hash
from transformers.utils.chat_template_utils import _compile_jinja_template

DATA = Path(__file__).parent.parent / "tests/data"

EXPRESSIONS = r"""
1 + 2 * 3 - 4, 7 // -2, -7 % 3, 7 / 2, 2 ** 3 ** 2, 2 ** -1, 1_0, true + 1, -(1.5), +2, 1 if 0
1.0, 1e15, 1e16, 0.0001, 0.00001, -0.0, 0.1 + 0.2, 123456789.125, 1.5E300
1 < 2 < 3, 2 <= 1, 'a' >= 'B', [1, 2] < [1, 3], 1 == 1.0 == true, (1,) == [1], {1: 2, 3: 4} == {3: 4, 1: 2}
0 or '', 1 and 'b', not 1 in [1], 'b' not in 'abc', 'k' in {'k': 1}, 1 in x, x == y, none != x, '' in ''
'a' 'b' "c", '\x41\u00e9\U0001f999\101\q\'', "it's", 'a"\'', '\n\t\x00\x7f\u00a0\u200b\\'
(), (1,), [[], {}], {'a': (1, none), 2: x, 2.0: 3}, 'ab' * 2, 2 * [1], [1] + [2], 1 ~ none ~ x ~ [true]
'h\u00e9llo'[1], 'hello'[-2:], 'hello'[::-2], 'hello'[3:0:-1], [1, 2, 3][-9:9], (1, 2)[:1], [1][5], [[7]].0.0
{'a': 1}.a, {'a': 1}.b, none.a, none['a'], 'a'.b, {'items': 1}['items'], {'pop': 1}.pop, [].append, ''.__class__
{'items': 1}.items == 1, {}['items'] is defined, {}.items.type, 'a'.title is string, {'_a': 1}._a
'%s: %d%%' % ('a', 2), '%s' % [1], '%s-%s' | format(1, 2), '{}{{}}{b}'.format(1, b=2)
' a\u00a0\x1c'.strip(), 'xxaxy'.lstrip('x'), 'xxaxy'.rstrip('xy'), ' a ' | trim, 12 | trim('1'), x | trim
' a  b '.split(), ' a  b c '.split(none, 1), 'a,,b,'.split(','), 'a,b,c'.rsplit(',', 1), ''.split(','), ' a b '.rsplit(maxsplit=1)
'a\r\nb\n\nc\u2028'.splitlines(), 'abab'.find('b'), 'abab'.rfind('ab'), 'a'.find('z'), 'aaa'.count('aa')
'ab'.startswith(('x', 'a')), 'ab'.endswith('abc'), 'ab'.removeprefix('a'), 'ab'.removesuffix('b'), '-'.join('abc')
'aXbXc'.replace('X', '', 1), 'a"b"'.replace('"', '\\"'), 121 | replace(1, 'x'), 'aa'.replace('a', 'b', 0)
'Stra\u00dfe \u00e9'.upper(), '\u039f\u03a3 \u03a3 \u0130' | lower, 'aB c' | capitalize, "o'nEIL-x (y" | title, none | upper
x | default('d'), none | default('d'), '' | d('d', true), x | default, {}.get(1), {1: 2}.get(3, 4)
'12' | int, ' -1.9 ' | int, 'a' | int(7), none | int, 2.9 | int, '1e3' | float, '' | float, true | float, -3 | abs
'a\n\nb\n' | indent(2), 'a\n\nb' | indent('>', true, true), '' | indent(first=true)
{'b': [1, 2.5, none, true], 'a': '\u00e9"\n\x01\x7f<', 1: {}, none: []} | tojson
{'b': [1, {}], 'a': '\u00e9\U0001f999'} | tojson(indent=2, sort_keys=true, ensure_ascii=true), [1, {2: 3}] | tojson(separators=(',', ':')), [1] | tojson(indent=0)
('<' + '&' | safe + '"') | string ~ '', ('<a>' | e | e) ~ '<', ((' & ' | safe | trim) + "'") ~ ''
[3, 1, 2] | sort(reverse=true), ['b', 'A', 'a', 'B'] | sort, [{'k': 2}, {'k': 1}] | sort(attribute='k'), {'b': 1, 'C': 0, 'a': 2} | dictsort, {'b': 1, 'a': 2} | dictsort(by='value')
['a', 'A', 'b'] | unique | list, [2, 9, 4] | max, ['b', 'A'] | min, [] | max, [[1], [2]] | sum(0), 'ab' | reverse, [1, 2] | reverse | list
[1, 2] | first, 'ab' | last, [] | first, 'h\u00e9' | length, x | count, {'a': 1} | list, {'a': 1} | items | list, x | items | list
[1, 'a', none] | join(', '), [{'a': {'b': 1}}] | join(attribute='a.b'), ['a'] | map('upper') | list, [{}] | map(attribute='a', default=0) | list, none | map('upper') | list
[0, 1, 2] | select | list, [0, 1, 2] | reject('odd') | list, [{'r': 1}, {'r': 2}] | selectattr('r', 'equalto', 2) | list, [{'r': 1}, {}] | rejectattr('r') | list, [1, 2] | select('in', [2]) | first
'yes' if [] | select else 'no', {'a': 1}.keys() | length, {'a': 1}.values() | list, {'a': 1}.items()[0]
range(3) | list, range(5, 0, -2) | list, range(4)[1:] | list, dict([(1, 2)], a=3), dict({'a': 1}, a=2, **{'b': 3}), namespace(a=1).a
x is defined, x is iterable, x is sequence, '' is sequence, {} is sequence, {}.keys() is sequence, none is iterable, 1 is not none
true is number, true is integer, 1 is true, 0 is false, 1.0 is float, {} is mapping, false is boolean, range is callable
4 is even, 9 is divisibleby 3, 1 is in [1], 2 is gt(1), none is sameas none, 0 is sameas false, 'a' is string and 1
x.a
x + 1
'a' + 1
'a' + []
1 // 0
1 < 'a'
1 in 'a'
none | length
none | list
[1] | select | length
x | tojson
[1][::0]
'a'.split('')
[].append(1)
{[]: 1}
range(100001)
raise_exception('no')
x()
1 +
(1
'a' | trim(1, 2)
dict(a=1, 2)
"""  # noqa: E501

TEMPLATES = [
    "a\r\nb\rc\n\n",
    "  {% if 1 %}\n  a\n\t{% endif %}\n b {% if 1 %} c{% endif %}  \n  {{ 1 }}\n  {# x #}\nd",
    "a \n{%- if 1 -%} \n b {{- 1 -}} c {#- x -#} d\n  {%+ endif +%}\ne {{+ 2 }}",
    "{ {{ {'a': {'b': '}}'}} }} {{ '%}' }} #} {#- -#}{#+ +#}\n",
    " {% raw %}\n{{ a }} {% if %}\n {% endraw %}\nb {%- raw -%} c {%- endraw %}",
    "{% if 0 %}a{% elif 0 %}b{% elif 1 %}c{% else %}d{% endif %}{% if 0 %}e{% else %}f{% endif %}",
    "{% for c in 'abc' %}{{ loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, loop.last, "
    "loop.length, loop.previtem, loop.nextitem }}{% endfor %}",
    "{% for a, (b, c) in [(1, 'xy')] %}{{ a, b, c }}{% endfor %}{% for k in {1: 2} %}{{ k }}{% endfor %}",
    "{% for i in range(9) if i is odd %}{% if i == 3 %}{% continue %}{% elif i > 5 %}{% break %}{% endif %}"
    "{{ i, loop.index }}{% endfor %}",
    "{% for i in x %}a{% else %}b{% endfor %}{% for i in [1] %}{% break %}{% else %}c{% endfor %}",
    "{% set n = namespace(on=1) %}{% for i in [1, 2] if n.on %}{{ i }}{% set n.on = 0 %}{% endfor %}",
    "{% set a = 1 %}{% for i in [1, 2] %}{{ a }}{% set a = a + 1 %}{{ a }}{% endfor %}{{ a }}{{ i }}",
    "{% if 1 %}{% set a, b = 1, 2 %}{% endif %}{% set c | upper %}{% set a = 3 %}x{% endset %}{{ a, b, c }}",
    "{% for i in [1] %}{{ range is defined }}{% endfor %}{% set range = 1 %}",
    "{% macro f(a, b=a + 1, c=none) %}{{ a, b, c, g }}{% endmacro %}{% set g = 5 %}{{ f(1) ~ f(c=2, a=3) }}"
    "{% for g in [6] %}{{ f(0) }}{% endfor %}",
    "{% macro f(n) %}{{ n }}{{ f(n - 1) if n }}{% endmacro %}{{ f(30) | length }}",
    "{% filter upper | replace('A', '') %}ab{% endfilter %}",
    "{% generation %}{% set a = 1 %}{{ a }}{% endgeneration %}[{{ a }}]",
    "{% macro f(a) %}{% endmacro %}{{ f(1, 2) }}",
    "{% set a, b = [1] %}",
    "{% set d = {} %}{% set d.a = 1 %}",
    "{% if 1 %}",
    "{% endif %}",
    "{% break %}",
    "{# a",
    "{{ 'a }}",
]


def rendered(template: str) -> str | None:
    try:
        return str(_compile_jinja_template(template).render())
    except Exception:  # A template may raise anything.
        return None


def main() -> None:
    pieces = ["{{ " + line + " }}" for line in EXPRESSIONS.strip().split("\n")] + TEMPLATES
    tokenizer = transformers.AutoTokenizer.from_pretrained(DATA / "tokenizers/qwen2")
    template = (DATA / "chat_templates/reasoning-tools.jinja").read_text("utf-8")
    chats = []
    for conversation in CONVERSATIONS.values():
        prompt = apply(tokenizer, conversation, template)
        ids = "".join(f"{token} " for token in prompt["ids"])
        chats.append([json.dumps(conversation), short_hash(prompt["text"]), short_hash(ids)])
    lists: dict[str, list[Any]] = {"jinja": [[piece, rendered(piece)] for piece in pieces], "chats": chats}
    lines = [f'"{name}": [\n' + ",\n".join(map(json.dumps, items)) + "]" for name, items in lists.items()]
    (DATA / "reference/chat.json").write_text("{" + ",\n".join(lines) + "}\n")


if __name__ == "__main__":
    main()
