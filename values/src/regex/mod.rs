//! PostgreSQL's regular expressions, run by regex-automata.
//!
//! `syntax` translates a pattern. A search finds the leftmost start, and a second one from there the longest or the
//! shortest end. `groups` then divides the match among the groups.

mod groups;
mod like;
mod syntax;

use std::ops::Range;
use std::sync::{Arc, LazyLock};

pub use like::{like_escape, similar_to_regex};
use regex_automata::{Input, MatchKind, meta};

use crate::text::check_size;
use crate::{Error, Result};

/// A clone shares the compiled pattern, and has scratch space of its own for another thread.
#[derive(Debug, Clone)]
pub struct Regex {
    search: meta::Regex,
    root: Arc<groups::Part>,
    groups: usize,
    global: bool,
    word_edges: bool,
}

impl Regex {
    pub fn new(pattern: &str, flags: &str) -> Result<Regex> {
        let (root, parser) = syntax::parse(pattern, flags)?;
        let search = compile(&root.source, MatchKind::LeftmostFirst, 16 << 20)?;
        let (groups, word_edges) = (parser.groups, parser.word_edges);
        Ok(Regex { search, root: Arc::new(root), groups, global: flags.contains('g'), word_edges })
    }

    /// Whether the flags had `g`, which only `regexp_matches` and `regexp_replace` allow.
    pub fn is_global(&self) -> bool {
        self.global
    }

    pub fn group_count(&self) -> usize {
        self.groups
    }

    #[inline]
    pub fn is_match(&self, text: &str) -> Result<bool> {
        self.check(text)?;
        Ok(self.search.is_match(text))
    }

    /// The byte ranges of all matches from the character `start`, counted from 1.
    pub fn find_all(&self, text: &str, start: i32) -> Result<impl Iterator<Item = Result<Range<usize>>>> {
        self.check(text)?;
        let skipped = usize::try_from(i64::from(start) - 1).map_err(|_| invalid_parameter("start", start))?;
        let mut from = text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(skipped);
        Ok(std::iter::from_fn(move || {
            let found = self.search.find(Input::new(text).range(from.take()?..))?;
            let end = self.root.extent(text, found.range());
            Some(end.map(|end| {
                from = if end > found.start() {
                    Some(end)
                } else {
                    text[end..].chars().next().map(|c| end + c.len_utf8())
                };
                found.start()..end
            }))
        }))
    }

    /// The rows of `regexp_matches`, of which `regexp_match` is the first: the groups, or the match if there are none.
    pub fn matches<'a>(&self, text: &'a str) -> Result<impl Iterator<Item = Result<Vec<Option<&'a str>>>>> {
        Ok(self.find_all(text, 1)?.take(self.limit()).map(move |found| {
            let mut groups = vec![None; self.groups + 1];
            self.capture(text, found?, &mut groups)?;
            groups.drain(..self.groups.min(1));
            Ok(groups)
        }))
    }

    /// `substring(text from pattern)`.
    pub fn substring<'a>(&self, text: &'a str) -> Result<Option<&'a str>> {
        self.substr(text, 1, 1, self.groups.min(1) as i32)
    }

    /// `regexp_substr`: a group of the `nth` match, or all of it for group 0.
    pub fn substr<'a>(&self, text: &'a str, start: i32, nth: i32, group: i32) -> Result<Option<&'a str>> {
        let skipped = usize::try_from(i64::from(nth) - 1).map_err(|_| invalid_parameter("n", nth))?;
        let group = usize::try_from(group).map_err(|_| invalid_parameter("subexpr", group))?;
        let group = if group == 1 && self.groups == 0 { 0 } else { group };
        let mut groups = [None; syntax::MAX_GROUPS + 1];
        for (index, found) in self.find_all(text, start)?.take(skipped + 1).enumerate() {
            let found = found?;
            if index == skipped && group <= self.groups {
                self.capture(text, found, &mut groups[..=group])?;
            }
        }
        Ok(groups.get(group).copied().flatten())
    }

    /// `regexp_count`.
    pub fn count(&self, text: &str, start: i32) -> Result<i32> {
        self.find_all(text, start)?.try_fold(0, |count, found| found.map(|_| count + 1))
    }

    /// `regexp_replace`.
    pub fn replace(&self, text: &str, replacement: &str, out: &mut String) -> Result<()> {
        let mut groups = [None; 10];
        let reference = |pair: &[u8]| (pair[0] == b'\\' && pair[1].is_ascii_digit()).then(|| pair[1] - b'0');
        let wanted = usize::from(replacement.as_bytes().windows(2).filter_map(reference).max().unwrap_or(0));
        let (start, mut copied) = (out.len(), 0);
        for found in self.find_all(text, 1)?.take(self.limit()) {
            let found = found?;
            out.push_str(&text[copied..found.start]);
            copied = found.end;
            self.capture(text, found, &mut groups[..=wanted])?;
            let mut rest = replacement;
            while let Some((plain, after)) = rest.split_once('\\') {
                let (inserted, used) = match after.bytes().next() {
                    Some(digit @ b'1'..=b'9') => (groups[usize::from(digit - b'0')], 1),
                    Some(b'&') => (groups[0], 1),
                    other => (Some("\\"), usize::from(other == Some(b'\\'))),
                };
                check_size(out.len() - start + inserted.map_or(0, str::len))?;
                out.extend([plain, inserted.unwrap_or_default()]);
                rest = &after[used..];
            }
            check_size(out.len() - start + rest.len())?;
            out.push_str(rest);
        }
        out.push_str(&text[copied..]);
        Ok(())
    }

    /// `regexp_split_to_array`. An empty match does not split at either end or right after another match.
    pub fn split<'a>(&self, text: &'a str) -> Result<Vec<&'a str>> {
        let (mut fields, mut start) = (Vec::new(), 0);
        for found in self.find_all(text, 1)? {
            let found = found?;
            if found.start < text.len() && found.end > start {
                fields.push(&text[start..found.start]);
                start = found.end;
            }
        }
        fields.push(&text[start..]);
        Ok(fields)
    }

    fn limit(&self) -> usize {
        if self.global { usize::MAX } else { 1 }
    }

    /// Fills as many of `groups` as there are, with the whole match first.
    fn capture<'a>(&self, text: &'a str, found: Range<usize>, groups: &mut [Option<&'a str>]) -> Result<()> {
        groups.fill(None);
        groups[0] = Some(&text[found.clone()]);
        groups::Division::new(text, groups).divide(&self.root, found)
    }

    /// The two engines disagree on whether combining marks and the like belong to a word.
    #[inline]
    fn check(&self, text: &str) -> Result<()> {
        static DISPUTED: LazyLock<Result<meta::Regex>> =
            LazyLock::new(|| compile(&format!(r"[\w--{}]", syntax::WORD), MatchKind::LeftmostFirst, 1 << 20));
        if self.word_edges && !text.is_ascii() && DISPUTED.as_ref().map_err(Error::clone)?.is_match(text) {
            return Err(Error::unsupported("a word boundary in text with combining marks or joiners"));
        }
        Ok(())
    }
}

pub(crate) fn is_word(c: char) -> bool {
    static DIGIT: LazyLock<Result<meta::Regex>> = LazyLock::new(|| compile(r"\d", MatchKind::LeftmostFirst, 1 << 20));
    c.is_alphabetic() || DIGIT.as_ref().is_ok_and(|digit| digit.is_match(&*c.encode_utf8(&mut [0; 4])))
}

fn compile(source: &str, kind: MatchKind, max_bytes: usize) -> Result<meta::Regex> {
    let config = meta::Config::new().match_kind(kind).nfa_size_limit(Some(max_bytes));
    let config = config.auto_prefilter(kind == MatchKind::LeftmostFirst);
    meta::Builder::new().configure(config).build(source).map_err(|_| too_complex())
}

fn too_complex() -> Error {
    Error::unsupported("a regular expression of this complexity")
}

fn invalid_parameter(name: &str, value: i32) -> Error {
    Error::invalid_argument(format!("invalid value for parameter \"{name}\": {value}"))
}
