//! Which text each group of a match takes.
//!
//! From left to right, each part of a pattern takes the longest or the shortest text that still lets the rest match.
//! A part's preference is that of the first quantifier or alternation in it.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use regex_automata::{Anchored, Input, MatchKind, meta};

use super::{compile, too_complex};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Prefer {
    Longest,
    Shortest,
}

#[derive(Debug, Default)]
pub struct Part {
    /// In the syntax of regex-automata, and safe to concatenate.
    pub source: String,
    pub prefer: Option<Prefer>,
    /// Holds both preferences.
    pub mixed: bool,
    pub first_group: Option<usize>,
    pub shape: Shape,
    pub compiled: OnceLock<Result<meta::Regex>>,
    /// In bytes, if all its matches are equally long.
    pub length: OnceLock<Option<usize>>,
    /// The bytes that the parts of one pattern may still compile to.
    pub allowance: Arc<AtomicUsize>,
}

#[derive(Debug, Default)]
pub enum Shape {
    #[default]
    Plain,
    Group(usize, Box<Part>),
    Pair(Box<Part>, Box<Part>),
    Choice(Vec<Part>),
    /// From no times up to a limit.
    Repeat(Box<Part>, Option<u32>),
}

impl Part {
    /// The end of the match that PostgreSQL prefers, given any match with the same start.
    pub fn extent(&self, text: &str, found: Range<usize>) -> Result<usize> {
        let end = match self.prefer {
            Some(Prefer::Longest) if found.end < text.len() => self.end(text, found.start..text.len(), false)?,
            Some(Prefer::Shortest) => self.end(text, found.clone(), true)?,
            _ => None,
        };
        Ok(end.unwrap_or(found.end))
    }

    fn length(&self) -> Option<usize> {
        *self.length.get_or_init(|| {
            let parsed = regex_automata::util::syntax::parse(&self.source).ok()?;
            parsed.properties().maximum_len().filter(|most| parsed.properties().minimum_len() == Some(*most))
        })
    }

    /// The end of the longest or the shortest match at the start of `range`.
    fn end(&self, text: &str, range: Range<usize>, shortest: bool) -> Result<Option<usize>> {
        let compiled = self.compiled.get_or_init(|| {
            let compiled = compile(&self.source, MatchKind::All, 16 << 20)?;
            let spent = self.allowance.try_update(Relaxed, Relaxed, |left| left.checked_sub(compiled.memory_usage()));
            spent.map(|_| compiled).map_err(|_| too_complex())
        });
        let input = Input::new(text).range(range).anchored(Anchored::Yes).earliest(shortest);
        Ok(compiled.as_ref().map_err(Error::clone)?.search_half(&input).map(|end| end.offset()))
    }
}

pub struct Division<'a, 'g> {
    text: &'a str,
    groups: &'g mut [Option<&'a str>],
    /// The bytes that may still be searched: dividing can take quadratic time.
    budget: u64,
}

impl<'a, 'g> Division<'a, 'g> {
    pub fn new(text: &'a str, groups: &'g mut [Option<&'a str>]) -> Self {
        Division { text, groups, budget: 1 << 32 }
    }

    /// `part` must match all of `range`.
    pub fn divide(&mut self, part: &Part, mut range: Range<usize>) -> Result<()> {
        if part.first_group.is_none_or(|group| group >= self.groups.len()) {
            return Ok(());
        }
        match &part.shape {
            Shape::Plain => {}
            Shape::Group(group, inner) => {
                self.groups[*group] = Some(&self.text[range.clone()]);
                self.divide(inner, range)?;
            }
            Shape::Pair(left, right) => {
                let middle = self.middle(left, right, range.clone(), range.start)?;
                self.divide(left, range.start..middle)?;
                self.divide(right, middle..range.end)?;
            }
            Shape::Choice(choices) => {
                for choice in choices {
                    if self.spans(choice, range.clone())? {
                        return self.divide(choice, range);
                    }
                }
            }
            Shape::Repeat(inner, _) if range.is_empty() => {
                if inner.prefer != Some(Prefer::Shortest) && self.spans(inner, range.clone())? {
                    self.divide(inner, range)?;
                }
            }
            Shape::Repeat(inner, Some(1)) => self.divide(inner, range)?,
            Shape::Repeat(_, Some(_)) => return Err(Error::unsupported("the text of a group under {0,n}")),
            Shape::Repeat(inner, None) => {
                while let middle = self.middle(inner, part, range.clone(), range.start + 1)?
                    && middle < range.end
                {
                    range.start = middle;
                }
                self.divide(inner, range)?;
            }
        }
        Ok(())
    }

    /// Where `left` ends and `right` begins, at `least` or later.
    fn middle(&mut self, left: &Part, right: &Part, range: Range<usize>, least: usize) -> Result<usize> {
        if let Some(length) = left.length().filter(|length| range.start + length >= least) {
            return Ok(range.start + length);
        }
        let shortest = left.prefer == Some(Prefer::Shortest);
        let best = self.end(left, range.clone(), shortest)?.ok_or_else(too_complex)?;
        // With no preference there is one length.
        if left.prefer.is_none() {
            return Ok(best);
        }
        let mut candidates = if shortest { best.max(least)..=range.end } else { least..=best };
        while let Some(middle) = if shortest { candidates.next() } else { candidates.next_back() } {
            if self.text.is_char_boundary(middle)
                && self.spans(right, middle..range.end)?
                && (middle == best || self.spans(left, range.start..middle)?)
            {
                return Ok(middle);
            }
        }
        Err(too_complex())
    }

    fn spans(&mut self, part: &Part, range: Range<usize>) -> Result<bool> {
        Ok(self.end(part, range.clone(), false)? == Some(range.end))
    }

    fn end(&mut self, part: &Part, range: Range<usize>, shortest: bool) -> Result<Option<usize>> {
        let too_slow = || Error::unsupported("finding these groups in a text of this length");
        self.budget = self.budget.checked_sub(range.len() as u64).ok_or_else(too_slow)?;
        part.end(self.text, range, shortest)
    }
}
