//! Makes minijinja behave like Jinja2 where chat templates can see that Jinja2 runs on Python: in
//! how values are printed, in white space, and in tests of a value's type.

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, State, Value};
use minijinja_contrib::pycompat;

/// `special_tokens.cpp` inserts this noncharacter into a message's text, and must find it again in
/// the rendered prompt. So it is never escaped.
pub const CUT: char = '\u{fdd0}';

pub fn install(env: &mut Environment) {
    use ValueKind::{Bool, Iterable, Map, Number, Seq, String, Undefined};

    env.set_unknown_method_callback(call_method);
    env.set_formatter(|out, _, value| match value.as_str() {
        Some(text) => Ok(out.write_str(text)?),
        None => Ok(out.write_str(&to_str(value))?),
    });
    env.add_filter("string", |value: &Value| to_str(value));
    env.add_filter("trim", trim);
    env.add_filter("length", |value: &Value| match value.kind() {
        Undefined => Ok(0),
        _ => minijinja::filters::length(value),
    });
    env.add_test("number", |value: &Value| {
        matches!(value.kind(), Number | Bool)
    });
    for name in ["iterable", "sequence"] {
        env.add_test(name, |value: &Value| {
            matches!(value.kind(), String | Seq | Map | Iterable | Undefined)
        });
    }
}

/// Python's `repr` of a finite float: the same digits as Rust's, with a longer exponent.
pub fn float(number: f64) -> String {
    let text = format!("{number:?}");
    match text.split_once('e') {
        Some((digits, exponent)) => match exponent.strip_prefix('-') {
            Some(magnitude) => format!("{digits}e-{magnitude:0>2}"),
            None => format!("{digits}e+{exponent:0>2}"),
        },
        None => text,
    }
}

pub fn as_float(value: &Value) -> Option<f64> {
    let is_float = value.is_number() && !value.is_integer();
    is_float.then(|| f64::try_from(value.clone()).ok())?
}

/// Python's `str`.
fn to_str(value: &Value) -> String {
    match value.kind() {
        ValueKind::String | ValueKind::Undefined => value.to_string(),
        _ => repr(value),
    }
}

fn repr(value: &Value) -> String {
    let join = |show: &dyn Fn(Value) -> String| {
        let items: Vec<_> = value.try_iter().into_iter().flatten().map(show).collect();
        items.join(", ")
    };
    let entry = |key: Value| {
        let item = value.get_item(&key).unwrap_or_default();
        format!("{}: {}", repr(&key), repr(&item))
    };
    match value.kind() {
        ValueKind::String => escape_unprintable(&format!("{value:?}")),
        ValueKind::Map => format!("{{{}}}", join(&entry)),
        ValueKind::Seq | ValueKind::Iterable if !value.is_tuple() => {
            format!("[{}]", join(&|item| repr(&item)))
        }
        _ => as_float(value).map_or_else(|| format!("{value:?}"), float),
    }
}

/// minijinja quotes a string as Python does, but escapes only control characters.
fn escape_unprintable(quoted: &str) -> String {
    // Rust's idea of printable is Python's, except at the start of a string.
    let prints = |c: char| c.is_ascii() || format!(" {c}").escape_debug().nth(1) == Some(c);
    let escape = |c: char| match u32::from(c) {
        _ if c == CUT || prints(c) => c.to_string(),
        code @ ..=0xff => format!("\\x{code:02x}"),
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    quoted.chars().map(escape).collect()
}

/// Python counts the four ASCII separators as white space.
fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

fn trim(value: &Value, characters: Option<&str>) -> String {
    let strips = |c| characters.map_or_else(|| is_space(c), |set| set.contains(c));
    to_str(value).trim_matches(strips).to_owned()
}

fn call_method(
    state: &mut State,
    value: &Value,
    method: &str,
    args: &[Value],
) -> Result<Value, Error> {
    match (value.as_str(), method, args) {
        (Some(text), "strip", []) => Ok(text.trim_matches(is_space).into()),
        (Some(text), "lstrip", []) => Ok(text.trim_start_matches(is_space).into()),
        (Some(text), "rstrip", []) => Ok(text.trim_end_matches(is_space).into()),
        _ => pycompat::unknown_method_callback(state, value, method, args),
    }
}
