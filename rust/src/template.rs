//! A chat template, in the environment that Hugging Face's `apply_chat_template` gives it.

use std::fmt::Write;

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, Value};

use crate::{python, tojson};

const NAME: &str = "template";

/// Enough for a template that compares every pair of several thousand messages.
const MOST_STEPS: u64 = 100_000_000;

pub struct Template(Environment<'static>);

impl Template {
    pub fn compile(source: &str) -> Result<Self, String> {
        let mut env = environment().map_err(describe)?;
        let source = source.replace("\r\n", "\n").replace('\r', "\n");
        let source = replace_generation_tags(source.trim_start_matches('\u{feff}'));
        env.add_template_owned(NAME, source).map_err(describe)?;
        Ok(Self(env))
    }

    /// `variables` is a JSON object.
    pub fn render(&self, variables: &str) -> Result<String, String> {
        let variables: Value = serde_json::from_str(variables).map_err(|e| e.to_string())?;
        let template = self.0.get_template(NAME).map_err(describe)?;
        template.render(variables).map_err(describe)
    }
}

fn environment() -> Result<Environment<'static>, Error> {
    let mut env = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    env.set_syntax(syntax.trim_blocks(true).lstrip_blocks(true).build()?);
    env.set_auto_escape_callback(|_| AutoEscape::None);
    env.set_fuel(Some(MOST_STEPS));
    env.add_filter("tojson", tojson::filter);
    env.add_function("raise_exception", raise_exception);
    env.add_function("strftime_now", strftime_now);
    python::install(&mut env);
    Ok(env)
}

fn raise_exception(message: String) -> Result<Value, Error> {
    Err(Error::new(ErrorKind::InvalidOperation, message))
}

fn strftime_now(format: &str) -> Result<String, Error> {
    let mut text = String::new();
    write!(text, "{}", chrono::Local::now().format(format))?;
    Ok(text)
}

/// `{% generation %}` marks text for training. In a render it is only a scope, as `with` is.
fn replace_generation_tags(source: &str) -> String {
    let rewrite = |part: &str| match part.split_once("%}") {
        Some((tag, _))
            if matches!(
                tag.trim_matches(['-', '+']).trim(),
                "generation" | "endgeneration"
            ) =>
        {
            part.replacen("generation", "with", 1)
        }
        _ => part.to_owned(),
    };
    let parts: Vec<_> = source.split("{%").map(rewrite).collect();
    parts.join("{%")
}

/// The reason on one line.
fn describe(error: Error) -> String {
    let reason = match error.detail() {
        Some(detail) => detail.replace('\n', " "),
        None => error.kind().to_string(),
    };
    match error.line() {
        Some(line) => format!("{reason} (line {line})"),
        None => reason,
    }
}
