//! Holds a reply to a grammar, through llguidance.

use std::sync::{Arc, Mutex, PoisonError};

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie, TokenId};
use llguidance::{Matcher, ParserFactory};

/// An agent sends the same tools in every request, and its side requests a few other sets.
/// Each scope has its own, since a grammar's text names its scope.
const MOST_COMPILED: usize = 32;
/// Of the grammars' texts. What is compiled from one is some tens of times larger.
const MOST_COMPILED_BYTES: usize = 2 << 20;

/// A vocabulary's token trie, and the grammars that were last compiled for it.
pub struct Compiler {
    factory: ParserFactory,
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
            compiled: Mutex::default(),
        })
    }

    pub fn compile(&self, lark: &str) -> Result<Matcher, String> {
        if let Some(matcher) = self.find(lark) {
            return Ok(matcher);
        }
        let grammar = TopLevelGrammar::from_lark(lark.into());
        let matcher = Matcher::new(Ok(self.factory.create_parser(grammar).map_err(describe)?));
        self.keep(lark, matcher.deep_clone());
        Ok(matcher)
    }

    fn find(&self, lark: &str) -> Option<Matcher> {
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let at = compiled.iter().position(|(text, _)| text == lark)?;
        compiled[..=at].rotate_right(1);
        Some(compiled[0].1.deep_clone())
    }

    /// The least recently used go first, and the newest always stays.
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

pub fn factory(env: &TokEnv) -> Result<ParserFactory, String> {
    let mut factory = ParserFactory::new_simple(env).map_err(describe)?;
    factory.quiet().limits_mut().verbose_errors = false;
    Ok(factory)
}

/// The first line of the reason. The others quote the grammar.
pub fn describe(error: impl ToString) -> String {
    error.to_string().lines().next().unwrap_or("").into()
}
