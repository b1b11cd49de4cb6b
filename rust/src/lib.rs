//! The C boundary, as `reprise_rust.h` declares it. No panic crosses it.

mod allocated;
mod early_exit;
mod grammar;
mod images;
mod list;
mod loosen;
mod normalize;
mod python;
mod scans;
mod template;
mod tojson;
mod validate;
mod watch;

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use grammar::{Compiler, describe, on_large_stack};
use llguidance::Matcher;
use template::{Template, Variables};
use watch::Watch;

#[repr(C)]
pub struct Text {
    data: *const u8,
    size: usize,
}

impl Text {
    /// # Safety
    /// `data` is not null and points to `size` bytes that outlive `self`.
    unsafe fn as_bytes(&self) -> &[u8] {
        unsafe { std::slice::from_raw_parts(self.data, self.size) }
    }

    /// # Safety
    /// As for `as_bytes`.
    unsafe fn as_str(&self) -> Result<&str, String> {
        let bytes = unsafe { self.as_bytes() };
        str::from_utf8(bytes).map_err(|error| format!("not UTF-8 at byte {}", error.valid_up_to()))
    }
}

#[repr(C)]
pub struct Sink {
    write: extern "C" fn(*mut c_void, Text),
    target: *mut c_void,
}

impl Sink {
    fn put(&self, text: &str) {
        let (data, size) = (text.as_ptr(), text.len());
        (self.write)(self.target, Text { data, size });
    }

    /// Runs `work`. If that fails or panics, the sink gets the reason, and the result is `None`.
    fn guard<T>(&self, work: impl FnOnce() -> Result<T, String>) -> Option<T> {
        catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(|_| Err("the Rust library panicked".into()))
            .inspect_err(|reason| self.put(reason))
            .ok()
    }

    /// Like `guard`, but on success the sink gets the text that `work` returns. Returns whether it
    /// succeeded.
    fn answer(&self, work: impl FnOnce() -> Result<String, String>) -> bool {
        self.guard(work).map(|text| self.put(&text)).is_some()
    }
}

/// # Safety
/// `source` points to readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reprise_template_compile(
    source: Text,
    sink: Sink,
) -> Option<Box<Template>> {
    sink.guard(|| Template::compile(unsafe { source.as_str() }?))
        .map(Box::new)
}

/// # Safety
/// `json` points to readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reprise_variables_new(json: Text, sink: Sink) -> Option<Box<Variables>> {
    sink.guard(|| Variables::parse(unsafe { json.as_str() }?))
        .map(Box::new)
}

#[unsafe(no_mangle)]
pub extern "C" fn reprise_variables_free(variables: Option<Box<Variables>>) {
    drop(variables);
}

#[unsafe(no_mangle)]
pub extern "C" fn reprise_template_render(
    compiled: &Template,
    common: &Variables,
    kept: usize,
    own: &Variables,
    sink: Sink,
) -> bool {
    sink.answer(|| compiled.render(common, kept, own))
}

#[unsafe(no_mangle)]
pub extern "C" fn reprise_template_free(compiled: Option<Box<Template>>) {
    drop(compiled);
}

/// # Safety
/// `schema` points to readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reprise_schema_normalize(schema: Text, sink: Sink) -> bool {
    sink.answer(|| {
        let schema = unsafe { schema.as_str() }?;
        on_large_stack(|| normalize::normalize(schema))
    })
}

/// # Safety
/// `schema` points to readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reprise_schema_loosen(schema: Text, sink: Sink) -> bool {
    sink.answer(|| {
        let schema = unsafe { schema.as_str() }?;
        on_large_stack(|| loosen::loosen(schema))
    })
}

/// # Safety
/// `schema` and `value` point to readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reprise_schema_violation(schema: Text, value: Text, sink: Sink) -> bool {
    sink.answer(|| {
        let schema = unsafe { schema.as_str() }?;
        let value = String::from_utf8_lossy(unsafe { value.as_bytes() });
        on_large_stack(|| validate::schema_violation(schema, &value))
    })
}

/// # Safety
/// `definition` and `text` point to readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reprise_grammar_violation(
    definition: Text,
    is_lark: bool,
    text: Text,
    sink: Sink,
) -> bool {
    sink.answer(|| {
        let (definition, text) = unsafe { (definition.as_str()?, text.as_str()?) };
        on_large_stack(|| validate::grammar_violation(definition, is_lark, text))
    })
}

#[repr(C)]
pub struct Piece {
    text: Text,
    ends_reply: bool,
}

/// # Safety
/// `pieces` points to `count` pieces, and each of those to readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reprise_compiler_new(
    pieces: *const Piece,
    count: usize,
    sink: Sink,
) -> Option<Box<Compiler>> {
    let pieces = unsafe { std::slice::from_raw_parts(pieces, count) };
    let bytes = |piece: &Piece| match piece.ends_reply {
        true => Vec::new(),
        false => unsafe { piece.text.as_bytes() }.to_vec(),
    };
    let ends = (0..).zip(pieces).filter(|(_, piece)| piece.ends_reply);
    let ends: Vec<_> = ends.map(|(token, _)| token).collect();
    sink.guard(|| Compiler::new(&pieces.iter().map(bytes).collect::<Vec<_>>(), &ends))
        .map(Box::new)
}

#[unsafe(no_mangle)]
pub extern "C" fn reprise_compiler_free(compiler: Option<Box<Compiler>>) {
    drop(compiler);
}

/// # Safety
/// `lark` points to readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reprise_matcher_new(
    compiler: &Compiler,
    lark: Text,
    by_character: bool,
    sink: Sink,
) -> Option<Box<Matcher>> {
    let compile = match by_character {
        true => Compiler::compile_by_character,
        false => Compiler::compile,
    };
    sink.guard(|| compile(compiler, unsafe { lark.as_str() }?))
        .map(|matcher| Box::new(matcher.into_cancellable()))
}

#[unsafe(no_mangle)]
pub extern "C" fn reprise_allocated_bytes() -> isize {
    allocated::bytes()
}

#[unsafe(no_mangle)]
pub extern "C" fn reprise_watch_new(matcher: &Matcher) -> Box<Watch> {
    Box::new(Watch::new(matcher))
}

#[unsafe(no_mangle)]
pub extern "C" fn reprise_watch_free(watch: Option<Box<Watch>>) {
    drop(watch);
}

#[unsafe(no_mangle)]
pub extern "C" fn reprise_matcher_allows(matcher: &mut Matcher, token: u32, sink: Sink) -> bool {
    sink.guard(|| matcher.validate_tokens(&[token]).map_err(describe)) == Some(1)
}

#[unsafe(no_mangle)]
pub extern "C" fn reprise_matcher_may_end(matcher: &mut Matcher, sink: Sink) -> bool {
    sink.guard(|| matcher.is_accepting().map_err(describe)) == Some(true)
}

/// # Safety
/// `words` points to `count` writable words.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reprise_matcher_mask(
    matcher: &mut Matcher,
    words: *mut u32,
    count: usize,
    sink: Sink,
) -> bool {
    let words = unsafe { std::slice::from_raw_parts_mut(words, count) };
    let fill = || {
        let mask = matcher.compute_mask_or_eos().map_err(describe)?;
        words.copy_from_slice(&mask.as_slice()[..count]);
        Ok(())
    };
    sink.guard(fill).is_some()
}

#[unsafe(no_mangle)]
pub extern "C" fn reprise_matcher_accept(matcher: &mut Matcher, token: u32, sink: Sink) -> bool {
    sink.guard(|| matcher.consume_token(token).map_err(describe))
        .is_some()
}

#[unsafe(no_mangle)]
pub extern "C" fn reprise_matcher_clone(matcher: &Matcher) -> Box<Matcher> {
    Box::new(matcher.clone())
}

#[unsafe(no_mangle)]
pub extern "C" fn reprise_matcher_free(matcher: Option<Box<Matcher>>) {
    drop(matcher);
}

/// # Safety
/// `file` points to readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reprise_png_size(
    file: Text,
    width: &mut u32,
    height: &mut u32,
    sink: Sink,
) -> bool {
    sink.guard(|| images::png_size(unsafe { file.as_bytes() }))
        .map(|size| (*width, *height) = size)
        .is_some()
}

/// # Safety
/// `file` points to readable bytes, and `rgba` to `size` writable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reprise_png_decode(
    file: Text,
    rgba: *mut u8,
    size: usize,
    sink: Sink,
) -> bool {
    let rgba = unsafe { std::slice::from_raw_parts_mut(rgba, size) };
    sink.guard(|| images::decode_png(unsafe { file.as_bytes() }, rgba))
        .is_some()
}

/// # Safety
/// `file` points to readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reprise_jpeg_orientation(file: Text, sink: Sink) -> u8 {
    sink.guard(|| images::jpeg_orientation(unsafe { file.as_bytes() }))
        .unwrap_or(1)
}
