//! Hugging Face's `tojson`, which is Python's `json.dumps` with `ensure_ascii` off.

use std::fmt::Write;

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Error, ErrorKind, Value};

use crate::python;

const WIDEST_INDENT: usize = 64;

pub fn filter(value: &Value, ascii: Option<bool>, options: Kwargs) -> Result<String, Error> {
    let indent = options.get::<Option<Value>>("indent")?;
    let indent = indent.map(|indent| match indent.as_usize() {
        Some(width) => " ".repeat(width.min(WIDEST_INDENT)),
        None => indent.to_string(),
    });
    let (comma, colon) = match options.get::<Option<Vec<String>>>("separators")?.as_deref() {
        Some([comma, colon]) => (comma.clone(), colon.clone()),
        Some(_) => return Err(invalid("separators must be a pair".into())),
        None if indent.is_some() => (",".into(), ": ".into()),
        None => (", ".into(), ": ".into()),
    };
    let mut writer = Writer {
        out: String::new(),
        ascii: options.get::<Option<bool>>("ensure_ascii")?.or(ascii) == Some(true),
        sorted: options.get::<Option<bool>>("sort_keys")? == Some(true),
        indent,
        comma,
        colon,
    };
    options.assert_all_used()?;
    writer.value(value, 0)?;
    Ok(writer.out)
}

fn invalid(reason: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, reason)
}

struct Writer {
    out: String,
    ascii: bool,
    sorted: bool,
    indent: Option<String>,
    comma: String,
    colon: String,
}

impl Writer {
    fn value(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        match value.kind() {
            ValueKind::None => self.out += "null",
            ValueKind::Bool => write!(self.out, "{}", value.is_true())?,
            ValueKind::Number => match python::as_float(value) {
                Some(number) => self.out += &python::float(number),
                None => write!(self.out, "{value}")?,
            },
            ValueKind::String => self.string(value.as_str().unwrap_or_default())?,
            ValueKind::Seq | ValueKind::Iterable | ValueKind::Map => self.items(value, depth)?,
            kind => return Err(invalid(format!("{kind} cannot be written as JSON"))),
        }
        Ok(())
    }

    fn items(&mut self, container: &Value, depth: usize) -> Result<(), Error> {
        let is_map = container.kind() == ValueKind::Map;
        let mut items: Vec<_> = container.try_iter()?.collect();
        if is_map && self.sorted {
            items.sort();
        }
        self.out.push(if is_map { '{' } else { '[' });
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.out += &self.comma;
            }
            self.new_line(depth + 1);
            if is_map {
                self.string(&item.to_string())?;
                self.out += &self.colon;
                self.value(&container.get_item(item)?, depth + 1)?;
            } else {
                self.value(item, depth + 1)?;
            }
        }
        if !items.is_empty() {
            self.new_line(depth);
        }
        self.out.push(if is_map { '}' } else { ']' });
        Ok(())
    }

    fn new_line(&mut self, depth: usize) {
        if let Some(indent) = &self.indent {
            self.out.push('\n');
            self.out += &indent.repeat(depth);
        }
    }

    fn string(&mut self, text: &str) -> Result<(), Error> {
        let quoted = serde_json::to_string(text).map_err(|error| invalid(error.to_string()))?;
        if !self.ascii {
            self.out += &quoted;
            return Ok(());
        }
        for c in quoted.chars() {
            if c <= '~' || c == python::CUT {
                self.out.push(c);
                continue;
            }
            for unit in c.encode_utf16(&mut [0; 2]) {
                write!(self.out, "\\u{unit:04x}")?;
            }
        }
        Ok(())
    }
}
