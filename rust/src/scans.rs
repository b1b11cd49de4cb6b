//! Speeds up chat templates that scan all messages once for each message, which takes quadratic
//! time in a long tool loop. This finds the kinds of scan that known templates have, by regular
//! expressions on the template's source, and rewrites them into look-ups.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fancy_regex::{Captures, Regex};
use minijinja::{Environment, Error, Value};

/// A kind of scan. In both texts, `<<` and `>>` stand for the ends of a tag that strips the white
/// space before it. `MEMO` is a namespace of this scan's own, which lasts for one render.
struct Rewrite {
    /// A regular expression, in which a space stands for any white space. It ends within a tag.
    scan: &'static str,
    /// `${name}` is that group of the scan.
    look_up: &'static str,
}

/// A conjunction of conditions on only the loop's `item`.
const TEST: &str =
    r#"(?<test>(?:\k<item>(?:\.\w+)?|'[^']*'|"[^"]*"|[\[\]\s]|[=!]=|\b(?:and|not|in)\b)+?)"#;

/// A scan for whether any later message passes a test. The look-up finds the last message that
/// passes, once, and compares its index.
const ANY_LATER: Rewrite = Rewrite {
    scan: r"<< for (?<item>\w+) in (?<list>\w+)\[loop\.index:\] >> << if TEST >>
            << set (?<flag>\w+\.\w+) = true >> << endif >> << endfor",
    look_up: "<< if MEMO.list is not sameas(${list}) >><< set MEMO.list = ${list} >>
              << set MEMO.last = 0 >><< for ${item} in ${list} >><< if ${test} >>
              << set MEMO.last = loop.index >><< endif >><< endfor >><< endif >>
              << if MEMO.last > loop.index >><< set ${flag} = true >><< endif",
};

/// A scan for the index of the last earlier message that passes a test. The look-up searches
/// backwards, and stops at the first match.
const LAST_EARLIER: Rewrite = Rewrite {
    scan: r"<< for (?<item>\w+) in (?<list>\w+) >> << if TEST and loop\.index0 < (?<limit>\w+) >>
            << set (?<found>\w+\.\w+) = loop\.index0 >> << endif >> << endfor",
    look_up: "<< for MEMO_at in range([${limit}, ${list} | length] | min - 1, -1, -1) >>
              << set ${item} = ${list}[MEMO_at] >><< if ${test} >>
              << set ${found} = MEMO_at >><< break >><< endif >><< endfor",
};

/// A scan that prints something for the tool call with a given id. The look-up visits only the
/// messages that have such a call, from an index.
const CALL_BY_ID: Rewrite = Rewrite {
    scan: r"<< for (?<item>\w+) in (?<list>\w+) >> (?<body> << if TEST >>
            << for (?<call>\w+) in \k<item>\.tool_calls >>
            << if \k<call>\.id == (?<id>\w+) >> \{\{-?[^{}]*\}\} << endif >>
            << endfor >> << endif >>) << endfor",
    look_up: "INDEX<< for MEMO_before, ${item} in MEMO.calls.by_id[${id}] or [] >>${body}<< endfor",
};

/// Like `CALL_BY_ID`, for a scan that also counts all calls on the way.
const NUMBER_BY_ID: Rewrite = Rewrite {
    scan: r"<< for (?<item>\w+) in (?<list>\w+) >> (?<body> << if \k<item>\.tool_calls >>
            << for (?<call>\w+) in \k<item>\.tool_calls >>
            << if \k<call>\.id == (?<id>\w+) and not (?<seen>\w+\.\w+) >> \{\{-?[^{}]*\}\}
            << set \k<seen> = true >> << endif >> << set (?<count>\w+\.\w+) = \k<count> \+ 1 >>
            << endfor >> << endif >>) << endfor",
    look_up: "INDEX<< set MEMO.start = ${count} >>
              << for MEMO_before, ${item} in MEMO.calls.by_id[${id}] or [] >>
              << set ${count} = MEMO.start + MEMO_before >>${body}<< endfor >>
              << set ${count} = MEMO.start + MEMO.calls.count",
};

const INDEX: &str = "<< if MEMO.list is not sameas(${list}) >><< set MEMO.list = ${list} >>
                     << set MEMO.calls = index_calls(${list}) >><< endif >>";

static REWRITES: LazyLock<[(Regex, String); 4]> = LazyLock::new(|| {
    [ANY_LATER, LAST_EARLIER, CALL_BY_ID, NUMBER_BY_ID].map(|Rewrite { scan, look_up }| {
        let scan = scan.split_whitespace().collect::<Vec<_>>().join(r"\s*");
        let scan = scan.replace("<<", r"\{%-").replace(">>", r"-?%\}");
        let look_up = look_up.replace("INDEX", INDEX);
        let look_up = look_up.split_whitespace().collect::<Vec<_>>().join(" ");
        (
            Regex::new(&scan.replace("TEST", TEST)).expect("a constant pattern"),
            look_up.replace("<<", "{%-").replace(">>", "%}"),
        )
    })
});

pub fn install(env: &mut Environment) {
    env.add_function("index_calls", index_calls);
}

/// Returns a template that renders the same text, with the same line numbers. The template must not
/// change its lists in place, because what was found in a list is remembered.
pub fn replace_scans(source: &str) -> String {
    let mut memos = Vec::new();
    let mut source = source.to_owned();
    for (scan, look_up) in REWRITES.iter() {
        let replaced = scan.try_replacen(&source, 0, |found: &Captures<str>| {
            let memo = format!("scan_memo_{}", memos.len());
            let mut text = String::new();
            found.expand(&look_up.replace("MEMO", &memo), &mut text);
            memos.push(format!("{{% set {memo} = namespace() +%}}"));
            let lines = found[0].matches('\n').count() - text.matches('\n').count();
            format!("{{#-{}-#}}{text}", "\n".repeat(lines))
        });
        if let Ok(replaced) = replaced {
            source = replaced.into_owned();
        }
    }
    memos.concat() + &source
}

/// Indexes the tool calls. `by_id` maps each id to a list of pairs: the number of calls before a
/// message that has such a call, and that message. `count` is the number of all calls.
fn index_calls(messages: Value) -> Result<Value, Error> {
    let mut by_id: BTreeMap<Value, Vec<Value>> = BTreeMap::new();
    let mut count = 0;
    for message in messages.try_iter()? {
        let calls = message.get_attr("tool_calls")?;
        let entry = Value::from(vec![Value::from(count), message]);
        for call in calls.try_iter().into_iter().flatten() {
            let entries = by_id.entry(call.get_attr("id")?).or_default();
            if entries.last() != Some(&entry) {
                entries.push(entry.clone());
            }
            count += 1;
        }
    }
    let by_id = Value::from_pairs(
        by_id
            .into_iter()
            .map(|(id, entries)| (id, Value::from(entries))),
    );
    Ok(Value::from_pairs([
        ("by_id", by_id),
        ("count", Value::from(count)),
    ]))
}
