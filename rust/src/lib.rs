//! The C boundary, as `reprise_rust.h` declares it. No panic crosses it.

mod python;
mod template;
mod tojson;

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use template::Template;

#[repr(C)]
pub struct Text {
    data: *const u8,
    size: usize,
}

impl Text {
    /// # Safety
    /// `data` is not null and points to `size` bytes that outlive `self`.
    unsafe fn as_str(&self) -> Result<&str, String> {
        let bytes = unsafe { std::slice::from_raw_parts(self.data, self.size) };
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

    /// Runs `work`, and takes the reason if it fails or panics.
    fn guard<T>(&self, work: impl FnOnce() -> Result<T, String>) -> Option<T> {
        catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(|_| Err("the template engine panicked".into()))
            .inspect_err(|reason| self.put(reason))
            .ok()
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
/// `variables` points to readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reprise_template_render(
    compiled: &Template,
    variables: Text,
    sink: Sink,
) -> bool {
    sink.guard(|| compiled.render(unsafe { variables.as_str() }?))
        .map(|text| sink.put(&text))
        .is_some()
}

#[unsafe(no_mangle)]
pub extern "C" fn reprise_template_free(compiled: Option<Box<Template>>) {
    drop(compiled);
}
