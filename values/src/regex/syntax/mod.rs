//! Reads an advanced regular expression into parts in the syntax of regex-automata.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::groups::{Part, Prefer, Shape};
use super::too_complex;
use crate::{Error, Result};

mod atoms;

pub use atoms::WORD;

pub const MAX_GROUPS: usize = 63;
const MAX_DEPTH: usize = 30;
const MAX_SOURCE_BYTES: usize = 1 << 17;

#[derive(Default)]
pub struct Parser<'a> {
    rest: &'a str,
    pub groups: usize,
    pub word_edges: bool,
    ignore_case: bool,
    /// `.` and `[^…]` stop at a newline.
    newline_stops: bool,
    /// `^` and `$` match at a newline.
    newline_anchors: bool,
    expanded: bool,
    literal: bool,
    /// Bounds the depth of the tree of parts.
    pairs: usize,
    allowance: Arc<AtomicUsize>,
}

pub fn parse<'a>(pattern: &'a str, flags: &str) -> Result<(Part, Parser<'a>)> {
    let mut parser = Parser { rest: pattern, allowance: Arc::new((32 << 20).into()), ..Parser::default() };
    for flag in flags.chars().filter(|&flag| flag != 'g') {
        parser.set(flag, || Error::invalid_argument(format!("invalid regular expression option: \"{flag}\"")))?;
    }
    if parser.literal && (parser.expanded || parser.newline_stops || parser.newline_anchors) {
        return Err(invalid("invalid argument to regex function"));
    }
    parser.literal = parser.literal || parser.take("***=");
    if !parser.literal {
        parser.take("***:");
        if parser.rest.strip_prefix("(?").is_some_and(|rest| rest.starts_with(char::is_alphabetic)) {
            let unknown = || invalid("invalid embedded option");
            let (options, rest) = parser.rest[2..].split_once(')').ok_or_else(unknown)?;
            options.chars().try_for_each(|flag| parser.set(flag, unknown))?;
            parser.rest = rest;
        }
    }
    let root = if parser.literal {
        parser.plain(parser.rest.chars().take(MAX_SOURCE_BYTES).map(|c| parser.character(c)).collect())
    } else {
        parser.alternatives(0)?
    };
    if root.source.len() >= MAX_SOURCE_BYTES { Err(too_complex()) } else { Ok((root, parser)) }
}

fn invalid(reason: &str) -> Error {
    Error::new("2201B", format!("invalid regular expression: {reason}"))
}

fn clash(first: Option<Prefer>, second: Option<Prefer>) -> bool {
    first.zip(second).is_some_and(|(first, second)| first != second)
}

impl Parser<'_> {
    fn set(&mut self, flag: char, unknown: impl Fn() -> Error) -> Result<()> {
        match flag {
            'i' | 'c' => self.ignore_case = flag == 'i',
            'x' | 't' => self.expanded = flag == 'x',
            'n' | 'm' | 'p' | 'w' | 's' => {
                (self.newline_stops, self.newline_anchors) = (!"ws".contains(flag), !"ps".contains(flag));
            }
            'q' => self.literal = true,
            'b' | 'e' => return Err(Error::unsupported("a basic or extended regular expression")),
            _ => return Err(unknown()),
        }
        Ok(())
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    /// Passes comments, and spaces in expanded syntax.
    fn skip(&mut self) {
        loop {
            if self.expanded {
                self.rest = self
                    .rest
                    .trim_start_matches(|c: char| c.is_whitespace() && !"\u{85}\u{a0}\u{2007}\u{202f}".contains(c));
            }
            let end = match () {
                () if self.expanded && self.take("#") => '\n',
                () if self.take("(?#") => ')',
                () => return,
            };
            self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
        }
    }

    fn plain(&self, source: String) -> Part {
        Part { source, allowance: self.allowance.clone(), ..Part::default() }
    }

    /// A part made of others, which has the first preference among `prefer` and theirs.
    fn around(&self, source: String, prefer: Option<Prefer>, inner: &[&Part]) -> Part {
        let prefer = prefer.or(inner.iter().find_map(|part| part.prefer));
        let mixed = inner.iter().any(|part| part.mixed || clash(prefer, part.prefer));
        Part { prefer, mixed, first_group: inner.iter().find_map(|part| part.first_group), ..self.plain(source) }
    }

    fn pair(&self, left: Part, right: Part) -> Part {
        let whole = self.around(format!("{}{}", left.source, right.source), None, &[&left, &right]);
        match whole.first_group {
            _ if left.source.is_empty() => right,
            _ if right.source.is_empty() => left,
            Some(_) => Part { shape: Shape::Pair(left.into(), right.into()), ..whole },
            None => whole,
        }
    }

    /// Reads to the end of the pattern or, inside a group, past its closing parenthesis.
    fn alternatives(&mut self, depth: usize) -> Result<Part> {
        let (mut choices, mut size) = (Vec::new(), 0);
        while choices.is_empty() || self.take("|") {
            choices.push(self.branch(depth, &mut size)?);
        }
        if self.take(")") != (depth > 0) {
            return Err(invalid("parentheses () not balanced"));
        }
        if choices.len() == 1 {
            return Ok(choices.remove(0));
        }
        let source = choices.iter().map(|choice| choice.source.as_str()).collect::<Vec<_>>().join("|");
        let whole = self.around(format!("(?:{source})"), Some(Prefer::Longest), &choices.iter().collect::<Vec<_>>());
        Ok(Part { shape: if whole.first_group.is_some() { Shape::Choice(choices) } else { Shape::Plain }, ..whole })
    }

    /// Neighbours without groups form one part for as long as their preferences agree.
    fn branch(&mut self, depth: usize, size: &mut usize) -> Result<Part> {
        let (mut parts, mut run) = (Vec::new(), self.plain(String::new()));
        loop {
            self.skip();
            if depth > MAX_DEPTH || self.pairs > 100 || *size > MAX_SOURCE_BYTES {
                return Err(too_complex());
            }
            if self.at_branch_end() {
                return Ok(parts.into_iter().rfold(run, |right, left| self.pair(left, right)));
            }
            let piece = match self.constraint() {
                Some(source) => self.plain(source.to_owned()),
                None => self.atom(depth).and_then(|atom| self.quantified(atom))?,
            };
            *size += piece.source.len() + 1;
            if piece.first_group.is_some() || piece.mixed || clash(run.prefer, piece.prefer) {
                parts.extend([std::mem::replace(&mut run, self.plain(String::new())), piece]);
                self.pairs += 1;
            } else {
                run.source.push_str(&piece.source);
                run.prefer = run.prefer.or(piece.prefer);
            }
        }
    }

    fn group(&mut self, depth: usize) -> Result<Part> {
        if ["?=", "?!", "?<=", "?<!"].iter().any(|opening| self.rest.starts_with(opening)) {
            return Err(Error::unsupported("lookahead or lookbehind in a regular expression"));
        }
        let number = (!self.take("?:")).then_some(self.groups + 1);
        self.groups = number.unwrap_or(self.groups);
        if self.groups > MAX_GROUPS {
            return Err(too_complex());
        }
        let inner = self.alternatives(depth + 1)?;
        let whole = self.around(format!("(?:{})", inner.source), None, &[&inner]);
        Ok(match number {
            Some(number) => Part { first_group: Some(number), shape: Shape::Group(number, inner.into()), ..whole },
            None => Part { shape: inner.shape, ..whole },
        })
    }

    fn at_branch_end(&self) -> bool {
        self.rest.is_empty() || self.rest.starts_with(['|', ')'])
    }

    fn at_bound(&mut self) -> bool {
        let before = self.rest;
        let found = self.take("{") && self.count().is_some();
        self.rest = before;
        found
    }

    fn count(&mut self) -> Option<u32> {
        let mut count = None;
        loop {
            if self.expanded {
                self.skip();
            }
            let Some(digit) = self.digit(10) else { return count };
            count = Some((count.unwrap_or(0) * 10 + digit).min(256));
        }
    }

    fn digit(&mut self, radix: u32) -> Option<u32> {
        let digit = self.rest.chars().next()?.to_digit(radix)?;
        self.next().and(Some(digit))
    }

    fn quantified(&mut self, atom: Part) -> Result<Part> {
        self.skip();
        let (min, max, ranged) = match () {
            () if self.take("*") => (0, None, true),
            () if self.take("+") => (1, None, true),
            () if self.take("?") => (0, Some(1), true),
            () if self.at_bound() && self.take("{") => {
                let (min, ranged) = (self.count().unwrap_or(0), self.take(","));
                let max = if ranged { self.count() } else { Some(min) };
                if !self.take("}") || !(min..256).contains(&max.unwrap_or(min)) {
                    return Err(invalid("invalid repetition count(s)"));
                }
                (min, max, ranged)
            }
            () => return Ok(atom),
        };
        let prefer = ranged.then_some(if self.take("?") { Prefer::Shortest } else { Prefer::Longest });
        self.skip();
        // PostgreSQL forgets the preference of `{1,1}` on a group of one length that ends a branch.
        if (min, max, atom.prefer) == (1, Some(1), None) && atom.first_group.is_some() && self.at_branch_end() {
            return Ok(atom);
        }
        let repeated = |min: u32, max: Option<u32>| {
            format!("{}{{{min},{}}}", atom.source, max.map(|max| max.to_string()).unwrap_or_default())
        };
        let whole = self.around(repeated(min, max), prefer, &[&atom]);
        let shape = match min {
            _ if max == Some(0) => return Ok(self.plain(String::new())),
            _ if atom.first_group.is_none() => Shape::Plain,
            0 => Shape::Repeat(atom.into(), max),
            // Only the last round captures.
            _ => {
                let earlier = Part { prefer: whole.prefer, ..self.plain(repeated(min - 1, max.map(|max| max - 1))) };
                Shape::Pair(earlier.into(), atom.into())
            }
        };
        Ok(Part { shape, ..whole })
    }
}
