"""The renderer against Jinja2, set up as Hugging Face's `apply_chat_template` sets it up."""

import functools
import itertools
import json
import os
import random
import struct
import subprocess
from datetime import datetime
from pathlib import Path

import jinja2
import pytest
from jinja2.ext import Extension
from jinja2.sandbox import ImmutableSandboxedEnvironment

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("RENDER_TEMPLATE", ROOT / "build/tests/chat/render_template")
REAL = Path(os.environ.get("REPRISE_TEMPLATES", ROOT.parent / "shared/templates"))


class Generation(Extension):
    tags = frozenset({"generation"})

    def parse(self, parser):
        next(parser.stream)
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method("emit"), [], [], body)

    def emit(self, caller):
        return caller()


def raise_exception(message):
    raise jinja2.TemplateError(message)


@functools.cache
def reference(source):
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, "jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = lambda value, ensure_ascii=False, **options: json.dumps(
        value, ensure_ascii=ensure_ascii, **options
    )
    environment.globals["raise_exception"] = raise_exception
    environment.globals["strftime_now"] = lambda form: datetime.now().strftime(form)
    environment.globals["date_string"] = datetime.now().strftime("%d %b %Y")
    return environment.from_string(source)


def expected(source, variables):
    """None where Jinja2 fails."""
    try:
        return reference(source).render(variables)
    except (jinja2.TemplateError, TypeError):
        return None


@pytest.fixture(scope="module")
def render():
    with subprocess.Popen([PROGRAM], stdin=-1, stdout=-1, encoding="utf-8") as process:

        def call(source, variables=None):
            print(json.dumps([source, json.dumps(variables or {})]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield call
    assert process.returncode == 0


TEXT = " \x1f\u00a0ée\u0301\ufe0f\U000e0001 猫 😀 'a' \"b\" \\ <&> \t\x00\x7f\u200b\u2028\n"
VALUES = [None, True, 0, -7, 2**63, 1.0, -0.0, 1e-7, 1e16, 1.5e300, "", "it's", TEXT, [], {}]
NESTED = {"z": VALUES, "a": {"y": [{}], "b": 0.1}}


@pytest.mark.parametrize(
    "expression",
    [
        "v",
        "v | string",
        "v | trim",
        "[v]",
        "v | tojson",
        "v | tojson(indent=2)",
        "v | tojson(indent=0, sort_keys=true)",
        "v | tojson(indent='\t')",
        "v | tojson(ensure_ascii=true, separators=(',', ':'))",
        "v | default('none', true)",
        "[v is string, v is number, v is mapping, v is iterable, v is sequence, v is none]",
        "[v is boolean, v is integer, v is float, v is true, v is false, not v]",
    ],
)
def test_values_print_as_in_python(render, expression):
    source = "{{ " + expression + " }}"
    for value in [*VALUES, NESTED]:
        assert render(source, {"v": value}) == {"text": reference(source).render(v=value)}


@pytest.mark.parametrize(
    "source",
    [
        "  {% if true %}\n  a\n  {% endif %}\n  {#- note -#}  b\n\n",
        "a\r\n{{ 'b\r\nc' }}\rd\r\n",
        "a {%- generation -%} b {% set x = 1 %}{% endgeneration %}\n{{ x }} generation",
        "{% for k, x in v.items() %}{{ k }}{{ loop.previtem is defined }}{% endfor %}",
        "{% for x in range(9) %}{% if x == 3 %}{% break %}{% endif %}{{ x }}{% endfor %}",
        "{% set n = namespace(a=1) %}{% for x in v %}{% set n.a = n.a + 1 %}{% endfor %}{{ n.a }}",
        "{{ t.strip() }}|{{ t.lstrip() }}|{{ t.rstrip('\n') }}|{{ t.split('a')[-1] }}{{ t[::-1] }}",
        "{{ t.startswith(' ') }}{{ t | length }}{{ v.get('q', 2) }}{{ v.z[2:4] }}{{ 7 / 2 }}",
        "{{ u }}{{ u | length }}{{ u is iterable }}{{ u | trim }}{{ v.u is defined }}",
        "{{ v | dictsort | map('first') | join(',') }}{{ v.keys() | list }}",
        "{{ strftime_now('%d %b %Y, %B') }}",
    ],
)
def test_syntax_and_methods(render, source):
    variables = {"v": NESTED, "t": TEXT}
    assert render(source, variables) == {"text": reference(source).render(variables)}


def test_any_float_keeps_its_digits(render):
    rng = random.Random(1)
    numbers = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(2000)]
    numbers = [x for x in numbers if x == x] + [rng.random() * 10.0**n for n in range(-8, 20)]
    assert render("{{ v | tojson }}", {"v": numbers}) == {"text": json.dumps(numbers)}


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("\n{% if %}", "(line 2)"),
        ("{{ raise_exception('no\nway') }}", "no way"),
        (
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "more than 200",
        ),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion"),
        ("{{ strftime_now('%!') }}", "refused"),
    ],
)
def test_a_faulty_template_is_an_error_on_one_line(render, source, reason):
    error = render(source)["error"]
    assert reason in error
    assert "\n" not in error


def test_a_larger_input_gets_more_steps_but_no_more_output(render):
    source = "{% for a in range(200) %}{{ text }}{% endfor %}"
    assert "128 MiB" in render(source, {"text": "x" * 10**6})["error"]
    pairs = "{% for a in messages %}{% for b in messages %}{% endfor %}{% endfor %}"
    assert render(pairs, {"messages": [0] * 1500}) == {"text": ""}


SEARCH = "{% set s = namespace(end=false) %}{% for i in range(LENGTH) %}BODY{% endfor %}"
STEP = "{{ i }}{% if i == 2 %}{% set s.end = true %}{% endif %}"


@pytest.mark.parametrize(
    "body",
    [
        f"{{% if not s.end %}}{STEP}{{% endif %}}",
        f"\n {{%- if s.end %}}{{% else %}}{STEP}{{% endif %}}",
    ],
)
def test_a_search_that_has_ended_does_not_loop_on(render, body):
    search = SEARCH.replace("LENGTH", "99999").replace("BODY", body)
    assert render(f"{{% for _ in range(99) %}}{search}{{% endfor %}}") == {"text": "012" * 99}


@pytest.mark.parametrize(
    "body",
    [
        "-{% if not s.end %}STEP{% endif %}",
        "{% if not s.end %}STEP{% endif %} ",
        "{% if not s.end %}STEP{% endif %}{{ i }}",
        "{% if not s.end %}STEP{% else %}-{% endif %}",
        "{% if not s.end %}STEP{% elif(i) %}-{% endif %}",
        "{% if not s.end %}STEP{# {% if a %} #}{% endif %}-{% if i %}{% endif %}",
        "{% if not s.end %}STEP{% endif %}{% if i > 3 %}{% set s.end = false %}{% endif %}",
        "{% if not s.end or i > 3 %}STEP{% endif %}",
        "{% if s.end %}-{% else %}STEP{% endif %}",
        "{% if not loop.first %}STEP{% endif %}",
        "{% for s in [{'end': 1}, {}] %}{% if not s.end %}-{% endif %}{% endfor %}",
        "{{ '{% for a in b %}{% if not s.end %}{% endif %}{% endfor %}' }}",
    ],
)
def test_a_loop_that_still_does_something_goes_on(render, body):
    source = SEARCH.replace("LENGTH", "6").replace("BODY", body.replace("STEP", STEP))
    assert render(source) == {"text": reference(source).render()}


CALLS_OF_M = "{%- for c in m.tool_calls %}{%- if c.id == id"
SCANS = {
    "any later": """{%- set s = namespace(v=false) %}{%- for m in messages[loop.index:] %}
        {%- if m.role == 'assistant' and "tool_calls" not in m %} {%- set s.v = true %}
        {%- endif %} {%- endfor %}{{ s.v }}""",
    "last earlier": """{%- set s = namespace(v=-1) %}{%- set here = loop.index0 %}
        {%- for m in messages %}{%- if m['tool_calls'] and loop.index0 < here -%}
        {%- set s.v = loop.index0 -%} {%- endif -%} {%- endfor -%} {{ s.v }}""",
    "call by id": """{%- for m in messages %}{%- if m.role == 'assistant' and m.tool_calls %}"""
    + CALLS_OF_M
    + " %}{{- c.name }} {%- endif %}{%- endfor %}{%- endif %}\n{%- endfor %}\n.",
    "number by id": """{%- set s = namespace(n=1, seen=false) %}
        {%- for m in messages %}{%- if m.tool_calls %}"""
    + CALLS_OF_M
    + """ and not s.seen -%} {{ s.n }}{%- set s.seen = true %}{%- endif %}
        {%- set s.n = s.n + 1 %}{%- endfor %}{%- endif %}{%- endfor %}/{{ s.n }}""",
}


@pytest.mark.parametrize("scan", SCANS.values(), ids=SCANS)
def test_a_scan_of_all_messages_for_each_becomes_a_look_up(render, scan):
    def tool_loop(turns):
        messages = []
        for turn in range(turns):
            calls = [{"id": f"c{turn}", "name": f"f{turn}"}, {"id": "again", "name": "g"}]
            messages.append({"role": "assistant", "tool_calls": calls[: 2 if turn < 3 else 1]})
            messages.append({"role": "tool", "id": "again" if turn == 2 else f"c{turn}"})
        messages.insert(4, {"role": "assistant"})
        return {"messages": messages}

    source = "\n{% for one in messages %}{% set id = one.id or 'none' %}" + scan + "{% endfor %}"
    assert render(source, tool_loop(6)) == {"text": reference(source).render(tool_loop(6))}
    assert "text" in render(source, tool_loop(10_000)), "it ran out of steps"
    line = source.count("\n") + 1
    assert f"(line {line})" in render(source + "{{ raise_exception('') }}", tool_loop(6))["error"]


def conversations():
    def say(role, content, **more):
        return {"role": role, "content": content, **more}

    arguments = {"z": TEXT, "n": 1.0, "tiny": 1e-7, "on": True, "no": None, "deep": NESTED}
    call = {"id": "c1", "type": "function", "function": {"name": "zoom", "arguments": arguments}}
    thought = {"reasoning_content": "\nhm\n", "thinking": "\nhm\n"}
    result = say("tool", '{"a": 1}', tool_call_id="c1", name="zoom")
    turns = [
        [say("user", TEXT)],
        [say("user", "a"), say("assistant", TEXT, **thought), say("user", "b")],
        [say("user", "a"), say("assistant", "<think>x</think> y")],
        [say("user", "a"), say("assistant", "", tool_calls=[call], **thought), result],
        [say("user", "a"), say("assistant", "ok", tool_calls=[call, call]), result, result],
        [say("user", "a"), say("assistant", "b"), say("system", "late"), say("user", "c")],
    ]
    properties = {
        "z": {"type": "string", "description": TEXT, "enum": ["a", "b"], "default": "a"},
        "n": {"type": ["number", "null"], "minimum": 1e-7, "maxLength": 10**12},
        "list": {"type": "array", "items": {"type": "object", "properties": {}}},
        "either": {"oneOf": [{"type": "string"}, {"type": "boolean"}], "description": "or"},
    }
    schema = {"type": "object", "properties": properties, "required": ["z"]}
    tools = [
        {"type": "function", "function": {"name": "zoom", "description": "é", "parameters": form}}
        for form in (schema, {})
    ]
    options = [{}, {"enable_thinking": False}, {"enable_thinking": True, "preserve_thinking": True}]
    for head, rest, offered, option, header in itertools.product(
        [[], [say("system", TEXT)]], turns, [None, tools[:1], tools], options, [True, False]
    ):
        yield option | {
            "messages": head + rest,
            "tools": offered,
            "add_generation_prompt": header,
            "bos_token": "<s>",
            "eos_token": "</s>",
        }


NO_REAL = pytest.param(None, marks=pytest.mark.skip(reason="set REPRISE_TEMPLATES to a folder"))


@pytest.mark.parametrize(
    "path",
    [ROOT / "bench/thinking.jinja", *(sorted(REAL.glob("*.jinja")) or [NO_REAL])],
    ids=lambda path: path and path.stem,
)
def test_chat_templates(render, path):
    source, rendered = path.read_text(), 0
    for variables in conversations():
        text = expected(source, variables)
        assert render(source, variables).get("text") == text
        rendered += text is not None
    assert rendered >= 100
