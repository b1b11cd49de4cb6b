//! Speeds up chat templates by adding `break` to their loops. Jinja has no `break` by default, so
//! templates end a search by setting a flag, and let the loop run on doing nothing. Inside the loop
//! over the messages, that takes quadratic time.

/// A `{% ... %}` and where it lies in the source.
struct Tag<'a> {
    start: usize,
    end: usize,
    words: Vec<&'a str>,
}

/// Returns a template that renders the same text. It keeps the line numbers, for error messages.
pub fn add_breaks(source: &str) -> String {
    let tags = tags(source);
    let mut out = String::new();
    let mut copied = 0;
    for at in 0..tags.len() {
        if let Some(flag) = idle_flag(source, &tags[at..]) {
            out += &source[copied..tags[at + 1].start];
            out += &format!("{{%- if {flag} -%}}{{%- break -%}}{{%- endif -%}}");
            copied = tags[at + 1].start;
        }
    }
    out + &source[copied..]
}

/// Finds the tags that lie outside comments and `{{ ... }}`. Returns none if the source has a raw
/// block or an unclosed tag.
fn tags(source: &str) -> Vec<Tag<'_>> {
    let mut tags = Vec::new();
    let mut at = 0;
    while let Some(start) = source[at..].find('{').map(|offset| at + offset) {
        at = start + 1;
        let close = match source.as_bytes().get(at) {
            Some(b'%') => "%}",
            Some(b'{') => "}}",
            Some(b'#') => "#}",
            _ => continue,
        };
        let inner = &source[start + 2..];
        let Some(size) = find_close(inner, close) else {
            return Vec::new();
        };
        at = start + size + 4;
        if close == "%}" {
            let inner = inner[..size].trim_matches(['-', '+']);
            let (end, words) = (at, inner.split_whitespace().collect::<Vec<_>>());
            if words == ["raw"] {
                return Vec::new();
            }
            tags.push(Tag { start, end, words });
        }
    }
    tags
}

/// Finds the delimiter `close`. It skips quoted strings, except in a comment.
fn find_close(text: &str, close: &str) -> Option<usize> {
    let mut quote = None;
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match quote {
            None if text[at..].starts_with(close) => return Some(at),
            None if close != "#}" && matches!(c, '"' | '\'') => quote = Some(c),
            Some(_) if c == '\\' => _ = chars.next(),
            Some(open) if c == open => quote = None,
            _ => {}
        }
    }
    None
}

/// Returns the flag, such as `ns.found`, if `tags` start with a loop whose body does nothing while
/// that flag is set. Such a loop can never clear the flag, so it may as well end.
fn idle_flag<'a>(source: &str, tags: &[Tag<'a>]) -> Option<&'a str> {
    let [head, test, body @ ..] = tags else {
        return None;
    };
    if keyword(head) != "for" || !are_adjacent(source, head, test) {
        return None;
    }
    let branch_end = &body[next_on_level(body, &["elif", "else", "endif"])?];
    let flag = match test.words[..] {
        ["if", "not", flag] if keyword(branch_end) == "endif" => flag,
        ["if", flag] if are_adjacent(source, test, branch_end) => flag,
        _ => return None,
    };
    let [end_if, end_for, ..] = &body[next_on_level(body, &["endif"])?..] else {
        return None;
    };
    let (owner, attribute) = flag.split_once('.')?;
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut head_names = source[head.start..head.end].split(|c| !is_in_name(c));
    let is_steady = owner.chars().chain(attribute.chars()).all(is_in_name)
        && owner != "loop"
        && head_names.all(|name| name != owner);
    (is_steady && keyword(end_for) == "endfor" && are_adjacent(source, end_if, end_for))
        .then_some(flag)
}

fn keyword<'a>(tag: &Tag<'a>) -> &'a str {
    let word = tag.words.first().unwrap_or(&"");
    word.split(|c: char| !c.is_alphabetic())
        .next()
        .unwrap_or("")
}

/// The index of the first tag that has one of `keywords`, skipping nested `if` and `for` blocks.
fn next_on_level(tags: &[Tag], keywords: &[&str]) -> Option<usize> {
    let mut depth = 0;
    tags.iter().position(|tag| {
        let is_found = depth == 0 && keywords.contains(&keyword(tag));
        match keyword(tag) {
            "if" | "for" => depth += 1,
            "endif" | "endfor" => depth -= 1,
            _ => {}
        }
        is_found
    })
}

/// Whether the template outputs nothing between the two tags.
fn are_adjacent(source: &str, first: &Tag, second: &Tag) -> bool {
    let gap = &source[first.end..second.start];
    let strips = source[..first.end].ends_with("-%}") || source[second.start..].starts_with("{%-");
    gap.is_empty() || (strips && gap.trim().is_empty())
}
