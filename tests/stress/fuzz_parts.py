"""Random parts of requests for fuzz_requests.py, and checks that a reply keeps to them."""

import json
from collections.abc import Callable, Iterator
from random import Random

from conversation import words
from harness import Json
from pictures import bmp_of, png_of

# A matcher takes a text and the offsets where a match may start, and returns where it may end.
Match = Callable[[str, set[int]], set[int]]

SAMPLERS = "penalties dry top_n_sigma top_k typ_p top_p min_p xtc temperature infill"
SETTINGS: dict[str, list[Json]] = {
    "temperature": [0, 1e-30, 0.7, 5, 1e6],
    "dynatemp_range": [0.5, 1e6],
    "dynatemp_exponent": [0, 3, 1e6],
    "top_k": [0, 1, 3, 2**31 - 1],
    "top_p": [0, 0.5, 1],
    "min_p": [0, 0.5, 1],
    "typical_p": [0, 0.5],
    "top_n_sigma": [1e-30, 1, 1e6],
    "xtc_probability": [0.5, 1],
    "xtc_threshold": [0, 0.3],
    "min_keep": [1, 5000],
    "repeat_last_n": [-1, 0, 2**31 - 1],
    "repeat_penalty": [1e-6, 1.3, 1e6],
    "presence_penalty": [-1e6, 1, 1e6],
    "frequency_penalty": [-1e6, 1, 1e6],
    "dry_multiplier": [0.8, 1e6],
    "dry_base": [0, 1, 1e6],
    "dry_allowed_length": [0, 2**31 - 1],
    "dry_penalty_last_n": [0, 5, 2**31 - 1],
    "dry_sequence_breakers": [[], [""], ["e" * 99, "\xe9"], [f"e{n}" for n in range(256)]],
    "mirostat": [1, 2],
    "mirostat_tau": [0, 1e6],
    "mirostat_eta": [0, 1e6],
    "n_probs": [1, 100, 5000],
    "ignore_eos": [True],
    "cache_prompt": [False],
    "cache_salt": ["a", "b"],
    "id_slot": [0, 3, 99],
}
# Grammars that are ambiguous, endless, empty or large. Only the server's health is checked on them.
HARD_GRAMMARS = [
    "root ::= . root* root*",
    "root ::= root",
    'root ::= root "a"',
    'root ::= ""',
    "root ::= (((.?){99}){99}){99}",
    'root ::= ("a" | "aa" | [a-z]+ " "?)* "!"{100000}',
    "root ::= !<[400]>* <[400]>",
    "root ::= [^\\x00-\\U0010FFFF]",
    "root ::= (" + " | ".join(f'"{words(2, n)}"' for n in range(2000)) + ")+",
]
HARD_SCHEMAS: list[Json] = [
    {"$ref": "#"},
    {"anyOf": [{"$ref": "#"}, {"type": "array", "items": {"$ref": "#"}}]},
    {"allOf": [{"anyOf": [{"required": [f"{n}{c}"]} for c in "ab"]} for n in range(12)]},
    {"type": "string", "pattern": "^(a|b|.)*a.{24}$"},
    {"type": "string", "pattern": "(", "minLength": 2**31},
    {"type": "array", "minItems": 10**6},
    {"type": "integer", "multipleOf": 999_983, "minimum": 1e300},
    {"type": "number", "minimum": 2, "maximum": 1},
    {"enum": []},
]
ODD: list[Json] = [None, True, 0, -1, 1e-40, 2**31, 2**63, "", "\0<|im_end|>\xe9", [], [[]], {}]


def sampling(rng: Random) -> Json:
    names = rng.sample(sorted(SETTINGS), rng.choice([0, 1, 3, 8]))
    fields = {name: rng.choice(SETTINGS[name]) for name in names}
    if rng.random() < 0.3:
        fields["samplers"] = rng.choices(SAMPLERS.split(), k=rng.choice([0, 1, 4, 32]))
    if rng.random() < 0.3:
        targets = [rng.randrange(1000), words(3, rng.random()), '"', "}"]
        fields["logit_bias"] = [[one, rng.choice([False, -1e30, 5, 1e30])] for one in targets]
    return fields | {"seed": rng.randrange(1000)}


def grammar(rng: Random, depth: int = 3) -> tuple[str, Match]:
    """A random GBNF expression, and a matcher for the same language."""
    kind = rng.randrange(5 if depth else 2)
    if kind == 0:
        word = rng.choice(["a", "ab", " the", "\xe9", "\u732b", "1,", "\n"])
        return json.dumps(word, ensure_ascii=False), lambda text, starts: {
            at + len(word) for at in starts if text.startswith(word, at)
        }
    if kind == 1:
        low, high = rng.choice([("a", "z"), ("0", "9"), ("\xe0", "\xff")])
        return f"[{low}-{high}]", lambda text, starts: {
            at + 1 for at in starts if low <= text[at : at + 1] <= high
        }
    (one, first), (other, second) = grammar(rng, depth - 1), grammar(rng, depth - 1)
    if kind == 2:
        return f"{one} {other}", lambda text, starts: second(text, first(text, starts))
    if kind == 3:
        return f"({one} | {other})", lambda text, starts: first(text, starts) | second(text, starts)
    least, most = rng.choice([(0, 1), (1, 3), (2, 2), (0, 500)])

    def repeated(text: str, starts: set[int]) -> set[int]:
        for _ in range(least):
            starts = first(text, starts)
        ends = set(starts)
        for _ in range(most - least):
            if not (starts := first(text, starts) - ends):
                break
            ends |= starts
        return ends

    return f"({one}){{{least},{most}}}", repeated


def schema(rng: Random, depth: int = 2) -> Json:
    kind = rng.randrange(7 if depth else 4)
    if kind == 4:
        return {"type": "array", "items": schema(rng, depth - 1), "maxItems": 2}
    if kind == 5:
        return {"anyOf": [schema(rng, depth - 1), schema(rng, depth - 1)]}
    if kind == 6:
        return object_schema(rng, depth)
    return [
        {"enum": ["left", "r\xe9", 'a"b']},
        {"type": "boolean"},
        {"type": "integer", "minimum": -5, "maximum": 300},
        {"type": "string", "maxLength": 4},
    ][kind]


def object_schema(rng: Random, depth: int = 2) -> Json:
    properties = {name: schema(rng, depth - 1) for name in rng.sample("abc", rng.randrange(3))}
    required = [name for name in properties if rng.random() < 0.7]
    closed = {"type": "object", "additionalProperties": False}
    return closed | {"properties": properties, "required": required}


def fits(value: Json, rules: Json) -> bool:
    """Validates a value. This knows only the schemas that `schema` makes."""
    if "anyOf" in rules:
        return any(fits(value, one) for one in rules["anyOf"])
    match rules.get("type"), value:
        case None, _:
            return value in rules["enum"]
        case "boolean", bool():
            return True
        case "integer", int():
            return bool(rules["minimum"] <= value <= rules["maximum"])
        case "string", str():
            return bool(len(value) <= rules["maxLength"])
        case "array", list():
            return len(value) <= rules["maxItems"] and all(fits(v, rules["items"]) for v in value)
        case "object", dict():
            known = rules["properties"]
            is_whole = set(rules["required"]) <= set(value) <= set(known)
            return is_whole and all(fits(item, known[name]) for name, item in value.items())
    return False


def image(rng: Random) -> bytes:
    """A PNG or BMP of an odd size, which is sometimes cut short or damaged."""
    width, height = rng.choice([(96, 96), (192, 96), (1, 1), (2000, 1), (4, 900)])
    rows = b"".join(b"\0" + rng.randbytes(3 * width) for _ in range(height))
    file = rng.choice([png_of(width, height, rows), bmp_of(width, height, rows)])
    at = rng.randrange(min(len(file), 60))
    damaged = [file[:at], file[: len(file) // 2], file[:at] + rng.randbytes(1) + file[at + 1 :]]
    return rng.choice(damaged) if rng.random() < 0.3 else file


def places(value: Json) -> Iterator[tuple[Json, Json]]:
    """Every (container, key) in a JSON value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])
