//! The patterns of `to_char` and `to_number`, in the C locale.

use std::io::Write;

use super::Numeric;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Item {
    Nine,
    Zero,
    Point,
    Comma,
    Currency,
    Minus,
    Plus,
    Sign,
    /// `S`, which stays next to the digits.
    Anchored,
    Brackets,
    Fill,
    Text(char),
}

#[rustfmt::skip]
const KEYWORDS: [(&str, Item); 13] = [
    ("9", Item::Nine), ("0", Item::Zero), (".", Item::Point), ("D", Item::Point), (",", Item::Comma),
    ("G", Item::Comma), ("L", Item::Currency), ("MI", Item::Minus), ("PL", Item::Plus), ("SG", Item::Sign),
    ("S", Item::Anchored), ("PR", Item::Brackets), ("FM", Item::Fill),
];

#[derive(Debug, Clone, Default)]
pub struct Pattern {
    items: Vec<Item>,
    whole: usize,
    places: usize,
    /// The position of the first `0` before the point, and the count of digits up to the last `0`.
    zeros_from: Option<usize>,
    zeros_to: usize,
    /// The count of digits before an `S` that precedes the point.
    anchor: Option<usize>,
    anchored: bool,
    point: bool,
    fill: bool,
    brackets: bool,
    minus: bool,
    plus: bool,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Pattern> {
        let mut pattern = Pattern::default();
        let (mut chars, mut quoted) = (text.chars(), false);
        loop {
            let rest = chars.as_str();
            let starts = |word: &str| !quoted && (rest.starts_with(word) || rest.starts_with(&word.to_lowercase()));
            if let Some(word) = ["B", "C", "EEEE", "RN", "SP", "TH", "V"].into_iter().find(|word| starts(word)) {
                return Err(Error::unsupported(format_args!("\"{word}\" in a number pattern")));
            }
            if let Some(&(word, item)) = KEYWORDS.iter().find(|(word, _)| starts(word)) {
                pattern.push(item)?;
                chars = rest[word.len()..].chars();
                continue;
            }
            match chars.next() {
                None => return Ok(pattern),
                Some('"') => quoted = !quoted,
                Some('\\') if quoted || rest[1..].starts_with('"') => {
                    pattern.push(Item::Text(chars.next().unwrap_or('\\')))?;
                }
                Some(other) => pattern.push(Item::Text(other))?,
            }
        }
    }

    fn push(&mut self, item: Item) -> Result<()> {
        let invalid = |message| Err(Error::new("42601", message));
        let signed = self.anchored || self.plus || self.minus;
        match item {
            Item::Nine | Item::Zero if self.brackets => return invalid("digits must be ahead of \"PR\""),
            Item::Point if self.point => return invalid("multiple decimal points"),
            Item::Anchored if signed || self.brackets => return invalid("cannot use \"S\" with another sign"),
            Item::Minus | Item::Plus | Item::Sign if self.anchored => {
                return invalid("cannot use \"S\" with another sign");
            }
            Item::Brackets if signed => return invalid("cannot use \"PR\" with another sign"),
            Item::Nine | Item::Zero if self.point => self.places += 1,
            Item::Nine => self.whole += 1,
            Item::Zero => (self.zeros_from, self.whole) = (self.zeros_from.or(Some(self.whole)), self.whole + 1),
            Item::Point => self.point = true,
            Item::Anchored => (self.anchored, self.anchor) = (true, (!self.point).then_some(self.whole)),
            Item::Minus => self.minus = true,
            Item::Plus => self.plus = true,
            Item::Sign => (self.minus, self.plus) = (true, true),
            Item::Brackets => self.brackets = true,
            Item::Fill => self.fill = true,
            Item::Comma | Item::Currency | Item::Text(_) => {}
        }
        if item == Item::Zero {
            self.zeros_to = self.whole + self.places;
        }
        self.items.push(item);
        if self.items.len() > 1_000 { Err(Error::unsupported("a number pattern of this length")) } else { Ok(()) }
    }

    pub fn format(&self, value: Numeric, out: &mut String) -> Result<()> {
        let value = value.round(self.places as i32)?;
        self.lay_out(value.is_negative(), self.places, |number| value.abs().write(number), out);
        Ok(())
    }

    pub fn format_i64(&self, value: i64, out: &mut String) -> Result<()> {
        self.format(value.into(), out)
    }

    /// Shows no more places than make 15 digits.
    pub fn format_f64(&self, value: f64, out: &mut String) -> Result<()> {
        if !value.is_finite() {
            return Err(Error::unsupported("to_char of NaN or infinity"));
        }
        let whole = (value.abs().round_ties_even() as u64).max(1).ilog10() as usize + 1;
        let places = self.places.min(15usize.saturating_sub(whole));
        self.lay_out(value.is_sign_negative(), places, |number| drop(write!(number, "{:.places$}", value.abs())), out);
        Ok(())
    }

    fn lay_out(&self, negative: bool, places: usize, digits: impl FnOnce(&mut Vec<u8>), out: &mut String) {
        thread_local!(static NUMBER: std::cell::Cell<Vec<u8>> = const { std::cell::Cell::new(Vec::new()) });
        let mut number = NUMBER.take();
        number.clear();
        digits(&mut number);
        let whole = number.len() - places - usize::from(places > 0);
        if whole > self.whole {
            number.clear();
            number.resize(self.whole + places + 1, b'#');
            number[self.whole] = b'.';
        }
        self.write(negative, &number, self.whole.saturating_sub(whole), places, out);
        NUMBER.set(number);
    }

    /// `blanks` is the count of positions before the first digit of `number`.
    fn write(&self, negative: bool, number: &[u8], blanks: usize, places: usize, out: &mut String) {
        let (sign, space) = (if negative { '-' } else { '+' }, (!self.fill).then_some(' '));
        let explicit = self.plus || self.minus;
        let brackets = self.brackets && (explicit || negative || !self.fill);
        let trailing = self.anchored && self.anchor.is_none_or(|digits| digits == self.whole);
        let mut signed = if explicit { self.minus } else { !negative && self.fill && !self.anchored };
        // Fill mode drops what follows this byte of the number.
        let last = (number.iter().rposition(|&byte| byte != b'0'))
            .filter(|_| self.fill && self.point && number.contains(&b'.'))
            .map(|last| last.max(self.zeros_to.saturating_sub(blanks).min(number.len() - 1)));
        let ends_at_point = last.is_some_and(|last| number[last] == b'.');
        let end = self.whole + places + usize::from(!signed || blanks > 0) + usize::from(self.point);
        let (mut position, mut next, mut in_number) = (0, 0, false);
        for &item in &self.items {
            match item {
                Item::Nine | Item::Zero | Item::Point => {}
                Item::Comma if in_number => out.push(','),
                Item::Minus if negative => out.push(sign),
                Item::Plus if !negative => out.push(sign),
                Item::Comma | Item::Minus | Item::Plus => out.extend(space),
                Item::Sign => out.push(sign),
                Item::Currency => out.push(' '),
                Item::Text(text) => out.push(text),
                Item::Anchored | Item::Brackets | Item::Fill => {}
            }
            if !matches!(item, Item::Nine | Item::Zero | Item::Point) {
                continue;
            }
            let lone_zero = self.zeros_from.is_none() && next == 0 && number[0] == b'0' && places > 0;
            let begun = position >= blanks || self.zeros_from.is_some_and(|from| from <= position);
            if !signed && !trailing && begun && (!lone_zero || ends_at_point) {
                signed = true;
                out.extend(match (brackets, negative) {
                    (true, _) => Some(if negative { '<' } else { ' ' }),
                    (_, false) if !self.anchored => space,
                    _ => Some(sign),
                });
            }
            in_number = position < blanks && begun;
            if position < blanks {
                out.extend(if begun { Some('0') } else { space });
            } else {
                match number.get(next) {
                    Some(b'.') => out.push('.'),
                    _ if last.is_some_and(|last| next > last) && item != Item::Zero => {}
                    _ if lone_zero => out.extend(space.or(ends_at_point.then_some('0'))),
                    Some(&digit) => {
                        out.push(digit.into());
                        in_number = true;
                    }
                    // PostgreSQL copies the end of its string here, which hides the rest of the pattern.
                    None => return,
                }
                next = number.len().min(next + 1);
            }
            position += 1;
            if position + 1 == end && last != Some(next) {
                let closing = (signed && brackets).then_some(if negative { '>' } else { ' ' });
                out.extend(closing.or(trailing.then_some(sign)));
            }
        }
    }

    /// `to_number`. `None` for an empty pattern.
    pub fn parse(&self, text: &str) -> Result<Option<Numeric>> {
        if self.items.is_empty() {
            return Ok(None);
        }
        if !text.is_ascii() {
            return Err(Error::unsupported("to_number of text that is not ASCII"));
        }
        let peek = |at: usize| text.as_bytes().get(at).map(|&byte| char::from(byte));
        let sign_at = |at: usize| peek(at).filter(|sign| matches!(sign, '-' | '+'));
        let (mut number, mut sign, mut at) = (String::new(), None, 0);
        let (mut digits, mut places) = (0, None);
        for &item in &self.items {
            let Some(first) = peek(at) else { break };
            match (item, first) {
                (Item::Nine | Item::Zero | Item::Point, _) => {
                    at += usize::from(first == ' ');
                    if sign.is_none() && item != Item::Point && digits == 0 {
                        sign = sign_at(at).or((self.brackets && peek(at) == Some('<')).then_some('-'));
                        at += usize::from(sign.is_some());
                    }
                    let (before, full) = (number.len(), places == Some(self.places));
                    match peek(at) {
                        Some(digit @ '0'..='9') if !full => {
                            number.push(digit);
                            (digits, places) = (digits + 1, places.map(|places| places + 1));
                        }
                        Some('.') if self.point && places.is_none() => {
                            number.push('.');
                            places = Some(0);
                        }
                        _ => {}
                    }
                    let read = number.len() > before;
                    if sign.is_none() && digits > 0 && self.anchored && read {
                        sign = sign_at(at + 1);
                        at += usize::from(sign.is_some());
                    } else if sign.is_none() && digits > 0 && (self.plus || self.minus) {
                        sign = sign_at(at);
                    }
                    at += 1;
                }
                (Item::Comma, ',') if !self.fill => at += 1,
                (Item::Minus | Item::Sign, '-') | (Item::Plus | Item::Sign, '+') => (sign, at) = (Some(first), at + 1),
                (Item::Minus | Item::Plus | Item::Sign | Item::Currency, _) => {
                    at += usize::from(!"0123456789.,+-".contains(first));
                }
                (Item::Text(_), _) => at += 1,
                _ => {}
            }
        }
        let value = Numeric::parse(&format!("{}{number}", sign.unwrap_or(' ')))?;
        if value.length() > self.whole as i32 + value.places() {
            return Err(Error::new("22003", "numeric field overflow"));
        }
        Ok(Some(value))
    }
}
