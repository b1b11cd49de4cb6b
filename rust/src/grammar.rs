//! Holds a reply to a grammar, through llguidance.

use std::sync::{Arc, Mutex, PoisonError};

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie, TokenId};
use llguidance::{Matcher, ParserFactory};

/// An agent sends the same tools in every request, and its side requests a few other sets.
const MOST_COMPILED: usize = 4;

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
        let compiled = || self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, matcher)) = compiled().iter().find(|(text, _)| text == lark) {
            return Ok(matcher.deep_clone());
        }
        let grammar = TopLevelGrammar::from_lark(lark.into());
        let matcher = Matcher::new(Ok(self.factory.create_parser(grammar).map_err(describe)?));
        let mut compiled = compiled();
        compiled.insert(0, (lark.into(), matcher.deep_clone()));
        compiled.truncate(MOST_COMPILED);
        Ok(matcher)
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
