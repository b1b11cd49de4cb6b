//! Checks a finished reply against a JSON Schema or a grammar, for the rules that could not be
//! enforced during sampling.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, ValidationError, Validator};
use llguidance::Matcher;
use llguidance::api::TopLevelGrammar;
use serde_json::{Value, json};

use crate::grammar::describe;
use crate::loosen::byte_factory;
use crate::watch::Watch;

/// `format` is only an annotation, as draft 2020-12 has it.
fn validator(schema: &Value) -> Result<Validator, String> {
    let options = jsonschema::options().with_draft(Draft::Draft202012);
    options.offline().build(schema).map_err(describe)
}

pub fn is_regex(pattern: &str) -> bool {
    validator(&json!({"pattern": pattern})).is_ok()
}

/// Describes how `value` violates `schema`, which must be in the normal form of `normalize.rs`. The
/// result is empty if the value is valid. It quotes no value, because it goes into the log.
pub fn schema_violation(schema: &str, value: &str) -> Result<String, String> {
    let validator = validator(&serde_json::from_str(schema).map_err(describe)?)?;
    let Ok(value) = serde_json::from_str::<Value>(value) else {
        return Ok("it is not JSON".into());
    };
    let Err(error) = validator.validate(&value) else {
        return Ok(String::new());
    };
    let cause = deepest_cause(&error);
    let (path, keyword) = (cause.instance_path(), cause.kind().keyword());
    Ok(format!("at #{path}, {} ({keyword})", cause.masked()))
}

/// Chooses which error to report when no branch of a union fits. The branch that failed deepest in
/// the value was probably the intended one. At equal depth, a wrong type or constant suggests that
/// a branch was not intended.
fn deepest_cause<'e, 'v>(error: &'e ValidationError<'v>) -> &'e ValidationError<'v> {
    let (ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context }) =
        error.kind()
    else {
        return error;
    };
    let causes = context.iter().flatten().map(deepest_cause);
    let rank = |cause: &&ValidationError| {
        let depth = cause.instance_path().as_str().matches('/').count();
        (depth, !matches!(cause.kind().keyword(), "type" | "const"))
    };
    causes.max_by_key(rank).unwrap_or(error)
}

/// Describes how `text` violates a grammar in Lark, or a regular expression. The result is empty if
/// the text matches. Fails if the grammar does not compile, or takes too long to follow.
pub fn grammar_violation(definition: &str, is_lark: bool, text: &str) -> Result<String, String> {
    let grammar = match is_lark {
        true => TopLevelGrammar::from_lark(definition.into()),
        false => TopLevelGrammar::from_regex(definition),
    };
    let parser = byte_factory()?.create_parser(grammar).map_err(describe)?;
    let mut matcher = Matcher::new(Ok(parser)).into_cancellable();
    let _watch = Watch::new(&matcher);
    let bytes: Vec<_> = text.bytes().map(u32::from).collect();
    let taken = matcher.try_consume_tokens(&bytes).map_err(describe)?;
    if taken < bytes.len() {
        let breaks = text.bytes().take(taken).filter(|byte| *byte == b'\n');
        return Ok(format!("line {} does not fit", breaks.count() + 1));
    }
    Ok(match matcher.is_accepting().map_err(describe)? {
        true => String::new(),
        false => "it ends too early".into(),
    })
}
