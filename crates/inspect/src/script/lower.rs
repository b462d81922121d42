//! Hands a script to its language's parser, and keeps the latest results.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::syntax::{Lowered, nothing};
use super::{javascript, python};
use crate::Language;

/// A larger script is a bundle, whose tree would take too much memory.
const LARGEST_SCRIPT: usize = 2 << 20;

/// How much source the parsed scripts that a thread keeps may come from.
const KEPT_BYTES: usize = 256 << 10;

type Kept = ((Language, usize, String), Rc<Lowered>);

thread_local! {
    /// The scripts of one package import the same modules, and parsing is most of the work.
    static RECENT: RefCell<VecDeque<Kept>> = const { RefCell::new(VecDeque::new()) };
}

pub(super) fn lower(language: Language, text: &str, nesting: usize, is_kept: bool) -> Rc<Lowered> {
    if !(512..=KEPT_BYTES).contains(&text.len()) {
        return Rc::new(parse(language, text, nesting));
    }
    RECENT.with_borrow_mut(|recent| {
        let known = recent.iter().position(|(key, _)| (key.0, key.1, key.2.as_str()) == (language, nesting, text));
        // Python is parsed again more quickly than its tree comes back into the processor's cache.
        if known.is_none() && !is_kept && language == Language::Python {
            return Rc::new(parse(language, text, nesting));
        }
        let fresh = || ((language, nesting, text.to_owned()), Rc::new(parse(language, text, nesting)));
        let (key, lowered) = known.and_then(|index| recent.remove(index)).unwrap_or_else(fresh);
        recent.push_back((key, Rc::clone(&lowered)));
        while recent.iter().map(|(key, _)| key.2.len()).sum::<usize>() > KEPT_BYTES {
            recent.pop_front();
        }
        lowered
    })
}

fn parse(language: Language, text: &str, nesting: usize) -> Lowered {
    match language {
        _ if text.len() > LARGEST_SCRIPT => {
            Lowered { program: nothing(), fault: Some((1, "it is larger than the limit for a script")) }
        }
        Language::Python => python::parse(text, nesting),
        _ => javascript::parse(language, text, nesting),
    }
}
