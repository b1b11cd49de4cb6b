//! Compiles the grammars that constrain replies, with llguidance, and caches the recent ones.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{
    ApproximateTokEnv, InferenceCapabilities, TokEnv, TokRxInfo, TokTrie, TokenId,
};
use llguidance::{Cancelled, Matcher, ParserFactory};

/// How many compiled grammars are cached. An agent sends the same tools in every request, and a few
/// other sets in its side requests. A grammar's text names its scope (who may share cached state),
/// so each scope takes entries of its own.
const MOST_COMPILED: usize = 32;
/// The limit on the cached grammars' texts. A compiled grammar is some tens of times larger than
/// its text.
const MOST_COMPILED_BYTES: usize = 2 << 20;
/// Several times the stack that is needed for the longest chain of rules that a request may have.
const STACK_BYTES: usize = 1 << 30;
/// The reason that is given if there is no room for that stack. `reprise_rust.h` compares against
/// this text.
pub const OUT_OF_MEMORY: &str = "out of memory";

/// A vocabulary's token trie, and the grammars that were last compiled for it.
pub struct Compiler {
    factory: ParserFactory,
    by_character: ParserFactory,
    compiled: Mutex<Vec<(String, Matcher)>>,
}

impl Compiler {
    /// `ends` are the tokens that end a reply. An empty piece matches nothing.
    pub fn new(pieces: &[Vec<u8>], ends: &[TokenId]) -> Result<Self, String> {
        let end = ends.first().ok_or("the model has no end token")?;
        let info = TokRxInfo::new(pieces.len() as u32, *end);
        let trie = TokTrie::from(&info, pieces).with_eos_tokens(ends);
        let env: TokEnv = Arc::new(ApproximateTokEnv::new(trie));
        Ok(Self {
            factory: factory(&env)?,
            by_character: character_factory(&env)?,
            compiled: Mutex::default(),
        })
    }

    pub fn compile(&self, lark: &str) -> Result<Matcher, String> {
        if let Some(matcher) = self.find(lark) {
            return Ok(matcher);
        }
        let matcher = build(&self.factory, lark)?;
        self.keep(lark, matcher.deep_clone());
        Ok(matcher)
    }

    /// Compiles a grammar whose terminals are single characters or tokens. The result is not
    /// cached.
    pub fn compile_by_character(&self, lark: &str) -> Result<Matcher, String> {
        build(&self.by_character, lark)
    }

    fn find(&self, lark: &str) -> Option<Matcher> {
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let at = compiled.iter().position(|(text, _)| text == lark)?;
        compiled[..=at].rotate_right(1);
        Some(compiled[0].1.deep_clone())
    }

    /// Caches a grammar. The least recently used ones are dropped first, and the new one always
    /// stays.
    fn keep(&self, lark: &str, matcher: Matcher) {
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        compiled.truncate(MOST_COMPILED - 1);
        let mut bytes = 0;
        compiled.retain(|(text, _)| {
            bytes += text.len();
            bytes <= MOST_COMPILED_BYTES
        });
        compiled.insert(0, (lark.into(), matcher));
    }
}

fn build(factory: &ParserFactory, lark: &str) -> Result<Matcher, String> {
    on_large_stack(|| {
        let parser = factory.create_parser(TopLevelGrammar::from_lark(lark.into()));
        Ok(Matcher::new(Ok(parser.map_err(describe)?)))
    })
}

/// Runs `work` on a thread with a large stack, because llguidance recurses along chains of rules
/// and of `$ref`s. Only the pages that are used take memory.
pub fn on_large_stack<T: Send>(
    work: impl FnOnce() -> Result<T, String> + Send,
) -> Result<T, String> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        let worker = builder.spawn_scoped(scope, work);
        let worker = worker.map_err(|_| OUT_OF_MEMORY)?;
        worker.join().map_err(|_| TOO_LARGE)?
    })
}

/// With single-character terminals, the parser does the lexer's work, so it needs higher limits on
/// the items for one mask.
fn character_factory(env: &TokEnv) -> Result<ParserFactory, String> {
    let mut factory =
        ParserFactory::new(env, InferenceCapabilities::default(), &[]).map_err(describe)?;
    let limits = factory.quiet().limits_mut();
    limits.verbose_errors = false;
    limits.max_items_in_row = 50_000;
    limits.step_max_items = 5_000_000;
    limits.max_grammar_size = 3_000_000;
    Ok(factory)
}

pub fn factory(env: &TokEnv) -> Result<ParserFactory, String> {
    let mut factory = ParserFactory::new_simple(env).map_err(describe)?;
    // llguidance's own limits are too low for the tools and schemas that a request may have.
    let limits = factory.quiet().limits_mut();
    limits.verbose_errors = false;
    limits.max_items_in_row = 50_000;
    limits.step_max_items = 1_000_000;
    limits.initial_lexer_fuel = 20_000_000;
    limits.step_lexer_fuel = 4_000_000;
    limits.max_grammar_size = 3_000_000;
    Ok(factory)
}

/// What llguidance says when a grammar passes one of its limits, some of which are assertions.
const LIMITS: [&str; 7] = [
    "panic:",
    "too big (limit",
    "too many expressions",
    "too many states",
    "Too many items",
    "items; max is",
    "fuel",
];
const TOO_LARGE: &str = "is too large to follow, or has too many readings at once";

/// Words an error for the user. Only its first line is kept, because the others quote the grammar.
pub fn describe(error: impl ToString) -> String {
    match error.to_string().lines().next().unwrap_or("") {
        line if line == Cancelled.to_string() => "takes too long for one token".into(),
        line if LIMITS.iter().any(|words| line.contains(words)) => TOO_LARGE.into(),
        line => line.into(),
    }
}
