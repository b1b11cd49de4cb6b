//! Loosens a JSON Schema to what llguidance can enforce.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use llguidance::ParserFactory;
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::ApproximateTokEnv;
use serde_json::{Value, json};

use crate::grammar::{OUT_OF_MEMORY, describe, factory, on_large_stack};

/// Every count up to a bound is a state of the lexer or a rule of the parser.
const LARGEST_BOUND: f64 = 4096.0;

static TRIAL: LazyLock<Result<ParserFactory, String>> =
    LazyLock::new(|| factory(&ApproximateTokEnv::single_byte_env()));

/// A trial takes milliseconds, and an agent sends the same schemas in every request.
static TRIED: Mutex<Tried> = Mutex::new(Tried {
    results: BTreeMap::new(),
    bytes: 0,
});
const MOST_TRIED_BYTES: usize = 8 << 20;

struct Tried {
    results: BTreeMap<(String, String), Result<String, String>>,
    bytes: usize,
}

/// Fails for a schema that is wrong in itself, or that nothing satisfies. A trial serves only
/// its own `scope`, so that no time tells one caller of another's tools.
pub fn loosen(schema: &str, scope: &str) -> Result<String, String> {
    let key = (scope.to_owned(), schema.to_owned());
    let tried = || TRIED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(result) = tried().results.get(&key) {
        return result.clone();
    }
    let result = on_large_stack(|| loosen_by_trial(schema));
    if result.as_ref().is_err_and(|reason| reason == OUT_OF_MEMORY) {
        return result;
    }
    let mut tried = tried();
    tried.results.insert(key, result.clone());
    tried.bytes += scope.len() + schema.len();
    if tried.bytes > MOST_TRIED_BYTES {
        tried.results.clear();
        tried.bytes = 0;
    }
    result
}

fn loosen_by_trial(schema: &str) -> Result<String, String> {
    let mut schema: Value = serde_json::from_str(schema).map_err(describe)?;
    let options = json!({
        "lenient": true,
        "coerce_one_of": true,
        "json_allow_general_unicode_escapes": true,
        "whitespace_pattern": r"[ \t\r\n]{1,64}",
    });
    let keywords = schema.as_object_mut().ok_or("must be an object")?;
    keywords.insert("x-guidance".into(), options);

    remove(&mut schema, &|keyword, value| {
        matches!(keyword, "maxLength" | "maxItems") && value.as_f64() > Some(LARGEST_BOUND)
    });
    if compile(&schema).is_err() {
        remove(&mut schema, &|keyword, value| match keyword {
            "pattern" | "format" => value.is_string(),
            "multipleOf" | "minimum" | "maximum" => value.is_number(),
            _ => false,
        });
        compile(&schema)?;
    }
    Ok(schema.to_string())
}

fn compile(schema: &Value) -> Result<(), String> {
    let grammar = TopLevelGrammar::from_json_schema(schema.clone());
    let parser = TRIAL.as_ref()?.create_parser(grammar);
    parser.map(drop).map_err(describe)
}

fn remove(schema: &mut Value, unwanted: &dyn Fn(&str, &Value) -> bool) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|item| remove(item, unwanted)),
        Value::Object(keywords) => {
            keywords.retain(|keyword, value| !unwanted(keyword, value));
            for (keyword, value) in keywords {
                if keyword != "const" && keyword != "enum" {
                    remove(value, unwanted);
                }
            }
        }
        _ => {}
    }
}
