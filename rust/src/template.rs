//! A chat template, in the environment that Hugging Face's `apply_chat_template` gives it.

use std::fmt::Write;
use std::io;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{ValueIter, merge_maps};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, Value};

use crate::{early_exit, list, python, scans, tojson};

const NAME: &str = "template";

/// Variables that llama-server gives every template.
const DATES: [(&str, &str); 2] = [("date_string", "%d %b %Y"), ("datetime", "%b %d %Y")];

/// Limits on a render's steps, so that a template cannot run for ever. It may take steps in
/// proportion to its input, and enough to compare every pair of messages.
const LEAST_STEPS: u64 = 2_000_000;
const STEPS_PER_BYTE: u64 = 100;
const STEPS_PER_PAIR: u64 = 20;
const MOST_STEPS: u64 = 100_000_000;
/// The limit on the rendered text. A million tokens are about 4 MiB.
const MOST_MIB: usize = 128;

pub struct Template(Environment<'static>);

impl Template {
    pub fn compile(source: &str) -> Result<Self, String> {
        let mut env = environment().map_err(describe)?;
        let source = source.replace("\r\n", "\n").replace('\r', "\n");
        let source = replace_generation_tags(source.trim_start_matches('\u{feff}'));
        let source = match list::changes_lists(&source) {
            true => list::make_mutable(&source),
            false => scans::replace_scans(&source),
        };
        let source = early_exit::add_breaks(&source);
        env.add_template_owned(NAME, source).map_err(describe)?;
        Ok(Self(env))
    }

    /// Renders the first `kept` of the messages in `common`, and then those in `own`. Any other
    /// variable of `own` hides the one in `common`.
    pub fn render(
        &self,
        common: &Variables,
        kept: usize,
        own: &Variables,
    ) -> Result<String, String> {
        let bytes = (common.bytes + own.bytes) as u64;
        let (common, own) = (&common.value, &own.value);
        let mut layers = vec![common.clone(), own.clone()];
        let mut count = 0;
        if let Some(more) = messages(own) {
            let first = messages(common).into_iter().flatten().take(kept);
            let all: Value = first.chain(more).collect();
            count = all.len().unwrap_or(0) as u64;
            layers.push(Value::from_pairs([("messages", all)]));
        }
        let steps = LEAST_STEPS + STEPS_PER_BYTE * bytes + STEPS_PER_PAIR * count * count / 2;
        let steps = steps.min(MOST_STEPS);
        let mut env = self.0.clone();
        env.set_fuel(Some(steps));
        for (name, format) in DATES {
            env.add_global(name, strftime_now(format).map_err(describe)?);
        }
        let template = env.get_template(NAME).map_err(describe)?;
        let mut output = Output::default();
        let rendered = template.render_captured_to(merge_maps(layers), &mut output);
        rendered.map_err(|error| match error.kind() {
            ErrorKind::OutOfFuel => format!("it takes more than {steps} steps"),
            _ => describe(error),
        })?;
        String::from_utf8(output.0).map_err(|error| error.to_string())
    }
}

/// A template's variables, parsed once for several renders. `bytes` is the size of their JSON.
pub struct Variables {
    value: Value,
    bytes: usize,
}

impl Variables {
    /// `json` is an object.
    pub fn parse(json: &str) -> Result<Self, String> {
        let value = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let bytes = json.len();
        Ok(Self { value, bytes })
    }
}

fn messages(variables: &Value) -> Option<ValueIter> {
    let messages = variables.get_attr("messages").ok()?;
    (!messages.is_undefined()).then(|| messages.try_iter().ok())?
}

#[derive(Default)]
struct Output(Vec<u8>);

impl io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MOST_MIB << 20 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn environment() -> Result<Environment<'static>, Error> {
    let mut env = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    env.set_syntax(syntax.trim_blocks(true).lstrip_blocks(true).build()?);
    env.set_auto_escape_callback(|_| AutoEscape::None);
    env.add_filter("tojson", tojson::filter);
    env.add_function("raise_exception", raise_exception);
    env.add_function("strftime_now", strftime_now);
    list::install(&mut env);
    python::install(&mut env);
    scans::install(&mut env);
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
    let reason = match (error.kind(), error.detail()) {
        (ErrorKind::WriteFailure, Some(_)) => format!("it writes more than {MOST_MIB} MiB"),
        (_, Some(detail)) => detail.replace('\n', " "),
        (kind, None) => kind.to_string(),
    };
    match error.line() {
        Some(line) => format!("{reason} (line {line})"),
        None => reason,
    }
}
