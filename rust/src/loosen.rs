//! Loosens the schema of a string or a number to what llguidance can enforce.

use std::sync::LazyLock;

use llguidance::ParserFactory;
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::ApproximateTokEnv;
use serde_json::{Value, json};

use crate::grammar::{describe, factory};

static BYTES: LazyLock<Result<ParserFactory, String>> =
    LazyLock::new(|| factory(&ApproximateTokEnv::single_byte_env()));

/// Compiles grammars for a vocabulary in which each byte is the token of that number.
pub fn byte_factory() -> Result<&'static ParserFactory, String> {
    BYTES.as_ref().map_err(String::clone)
}

/// `schema` must have a `type`, and an `allOf` with one keyword in each item. The result keeps each
/// item that llguidance can compile together with the items kept before it. It is an empty string
/// if none is kept. Fails for a schema that no value satisfies.
pub fn loosen(schema: &str) -> Result<String, String> {
    let schema: Value = serde_json::from_str(schema).map_err(describe)?;
    let with = |keywords: &[Value]| {
        let options =
            json!({"whitespace_flexible": false, "json_allow_general_unicode_escapes": true});
        json!({"type": schema["type"], "allOf": keywords, "x-guidance": options})
    };
    let keywords = schema["allOf"].as_array().ok_or("allOf is missing")?;
    match compile(with(keywords)) {
        Ok(()) => return Ok(with(keywords).to_string()),
        Err(reason) if reason.contains("Unsatisfiable") => return Err(reason),
        Err(_) => {}
    }
    let mut kept = Vec::new();
    for keyword in keywords {
        kept.push(keyword.clone());
        if compile(with(&kept)).is_err() {
            kept.pop();
        }
    }
    Ok(match kept.is_empty() {
        true => String::new(),
        false => with(&kept).to_string(),
    })
}

fn compile(schema: Value) -> Result<(), String> {
    let parser = byte_factory()?.create_parser(TopLevelGrammar::from_json_schema(schema));
    parser.map(drop).map_err(describe)
}
