//! Characters, escapes, classes and constraints, as glibc's C.UTF-8 defines them.

use super::{Parser, Part, invalid, too_complex};
use crate::text::{lower_char, upper_char};
use crate::{Error, Result};

pub const WORD: &str = r"[\p{Alphabetic}\d_]";
const SPACE: &str = r"[\s--[\x85\xA0\u2007\u202F]]";

enum Member {
    Character(char),
    Class(String),
}

fn escaped(c: char) -> String {
    if c.is_ascii_alphanumeric() { c.into() } else { format!("\\x{{{:X}}}", c as u32) }
}

impl Parser<'_> {
    pub(super) fn constraint(&mut self) -> Option<&'static str> {
        let (start, end) = if self.newline_anchors { ("(?m:^)", "(?m:$)") } else { ("^", "$") };
        #[rustfmt::skip]
        let constraints = [
            ("^", start), ("$", end), (r"\A", "^"), (r"\Z", "$"), (r"\y", r"(?:\b)"), (r"\Y", r"(?:\B)"),
            (r"\m", r"\b{start}"), (r"\M", r"\b{end}"), ("[[:<:]]", r"\b{start}"), ("[[:>:]]", r"\b{end}"),
        ];
        let (_, source) = constraints.into_iter().find(|(written, _)| self.take(written))?;
        self.word_edges |= source.contains('\\');
        Some(source)
    }

    pub(super) fn atom(&mut self, depth: usize) -> Result<Part> {
        let bound = self.at_bound();
        let source = match self.next().filter(|_| !bound) {
            None | Some('*' | '+' | '?') => return Err(invalid("quantifier operand invalid")),
            Some('(') => return self.group(depth),
            Some('.') => if self.newline_stops { "." } else { "(?s:.)" }.to_owned(),
            Some('[') => self.brackets()?,
            Some('\\') => match self.escape()? {
                Member::Character(c) => self.character(c),
                Member::Class(class) => class,
            },
            Some(c) => self.character(c),
        };
        Ok(self.plain(source))
    }

    pub(super) fn character(&self, c: char) -> String {
        if self.ignore_case { format!("[{}{}]", escaped(lower_char(c)), escaped(upper_char(c))) } else { escaped(c) }
    }

    /// After the backslash.
    fn escape(&mut self) -> Result<Member> {
        let unknown = || invalid("invalid escape \\ sequence");
        let before = self.rest;
        let letter = self.next().ok_or_else(unknown)?;
        let (radix, least, most) = match letter {
            'd' | 's' | 'w' | 'D' | 'S' | 'W' => {
                let class = ["[0-9]", SPACE, WORD]["dswDSW".find(letter).unwrap_or(0) % 3];
                return Ok(Member::Class(if letter.is_lowercase() { class.into() } else { format!("[^{class}]") }));
            }
            'c' => return Ok(Member::Character(char::from(self.next().ok_or_else(unknown)? as u8 & 31))),
            'u' => (16, 4, 4),
            'U' => (16, 8, 8),
            'x' => (16, 1, 255),
            '0' => {
                self.rest = before;
                (8, 1, 3)
            }
            '1'..='9' => return Err(Error::unsupported("a back reference in a regular expression")),
            _ if !letter.is_ascii_alphabetic() => return Ok(Member::Character(letter)),
            _ => {
                let index = "abBefnrtv".find(letter).ok_or_else(unknown)?;
                return Ok(Member::Character(b"\x07\x08\\\x1b\x0c\n\r\t\x0b"[index].into()));
            }
        };
        let digits: Vec<u32> = std::iter::from_fn(|| self.digit(radix)).take(most).collect();
        if digits.len() < least {
            return Err(unknown());
        }
        let code = digits.iter().try_fold(0u32, |code, digit| Some(code.checked_mul(radix)? + digit));
        code.and_then(char::from_u32)
            .map(Member::Character)
            .ok_or_else(|| Error::unsupported("an escape beyond Unicode"))
    }

    /// After the opening bracket.
    fn brackets(&mut self) -> Result<String> {
        let opening = match self.take("^") {
            true if self.newline_stops => r"[^\n",
            true => "[^",
            false => "[",
        };
        let mut class = opening.to_owned();
        let at_range = |parser: &Self| parser.rest.starts_with('-') && !parser.rest.starts_with("-]");
        while class.len() == opening.len() || !self.take("]") {
            if class.len() > opening.len() && at_range(self) {
                return Err(invalid("invalid character range"));
            }
            match self.member()? {
                Member::Class(members) => class.push_str(&members),
                Member::Character(first) if at_range(self) && self.take("-") => match self.member()? {
                    Member::Character(last) if first <= last => self.range(first, last, &mut class)?,
                    _ => return Err(invalid("invalid character range")),
                },
                Member::Character(c) => class.push_str(&self.character(c)),
            }
            if class.len() > super::MAX_SOURCE_BYTES {
                return Err(too_complex());
            }
        }
        Ok(class + "]")
    }

    fn range(&self, first: char, last: char, class: &mut String) -> Result<()> {
        class.extend([escaped(first), "-".into(), escaped(last)]);
        if self.ignore_case {
            if last as u32 - first as u32 > 1 << 15 {
                return Err(too_complex());
            }
            let cases = (first..=last).flat_map(|c| [lower_char(c), upper_char(c)]);
            class.extend(cases.filter(|c| !(first..=last).contains(c)).map(escaped));
        }
        Ok(())
    }

    fn member(&mut self) -> Result<Member> {
        let unclosed = || invalid("brackets [] not balanced");
        if self.rest.starts_with("[.") || self.rest.starts_with("[=") {
            return Err(Error::unsupported("a collating element or equivalence class"));
        }
        if !self.take("[:") {
            let c = self.next().ok_or_else(unclosed)?;
            return if c == '\\' { self.escape() } else { Ok(Member::Character(c)) };
        }
        let (name, rest) = self.rest.split_once(":]").ok_or_else(unclosed)?;
        self.rest = rest;
        Ok(Member::Class(match name {
            "lower" if !self.ignore_case => r"[\p{Lowercase}ǅǈǋǲ]".into(),
            "upper" if !self.ignore_case => r"[\p{Uppercase}\p{Lt}]".into(),
            "alpha" | "lower" | "upper" => format!("[{WORD}--[_0-9]]"),
            "alnum" => format!("[{WORD}--_]"),
            "word" => WORD.into(),
            "space" => SPACE.into(),
            "ascii" | "blank" | "digit" | "xdigit" => format!("[[:{name}:]]"),
            "cntrl" => r"\p{Cc}".into(),
            "print" => r"[^\p{Cc}\p{Cn}\u2028\u2029]".into(),
            "graph" => format!(r"[^\p{{Cc}}\p{{Cn}}{SPACE}]"),
            "punct" => format!(r"[_[^\p{{Cc}}\p{{Cn}}{SPACE}{WORD}]]"),
            _ => return Err(invalid("invalid character class")),
        }))
    }
}
