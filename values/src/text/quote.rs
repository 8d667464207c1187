//! Text that is to be read as SQL.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::{check_size, lpad, rpad};
use crate::scalar::{is_space, parse_integer};
use crate::{Error, Result};

/// The keywords that cannot stand everywhere a name can.
pub const KEYWORDS: &str = "\
    all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean both case \
    cast char character check coalesce collate collation column concurrently constraint create cross \
    current_catalog current_date current_role current_schema current_time current_timestamp current_user dec \
    decimal default deferrable desc distinct do else end except exists extract false fetch float for foreign freeze \
    from full grant greatest group grouping having ilike in initially inner inout int integer intersect interval \
    into is isnull join lateral leading least left like limit localtime localtimestamp national natural nchar none \
    normalize not notnull null nullif numeric offset on only or order out outer overlaps overlay placing position \
    precision primary real references returning right row select session_user setof similar smallint some substring \
    symmetric table tablesample then time timestamp to trailing treat trim true union unique user using values \
    varchar variadic verbose when where window with xmlattributes xmlconcat xmlelement xmlexists xmlforest \
    xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable";

pub fn quote_ident(name: &str, out: &mut String) {
    static RESERVED: LazyLock<HashSet<&str>> = LazyLock::new(|| KEYWORDS.split(' ').collect());
    let plain = name.starts_with(|c| matches!(c, 'a'..='z' | '_'))
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if plain && !RESERVED.contains(name) { out.push_str(name) } else { enclose(name, ['"', '"'], out) }
}

pub fn quote_literal(text: &str, out: &mut String) {
    out.extend(text.contains('\\').then_some('E'));
    enclose(text, ['\'', '\\'], out);
}

/// The first of `doubled` is the quote.
fn enclose(text: &str, doubled: [char; 2], out: &mut String) {
    out.push(doubled[0]);
    out.extend(text.chars().flat_map(|c| std::iter::repeat_n(c, 1 + usize::from(doubled.contains(&c)))));
    out.push(doubled[0]);
}

/// Splits a qualified name. Unless `strict`, anything may follow it.
pub fn parse_ident(text: &str, strict: bool) -> Result<Vec<String>> {
    let invalid = || Error::invalid_argument(format!("string is not a valid identifier: \"{text}\""));
    let letter = |c: char| c.is_ascii_alphabetic() || c == '_' || !c.is_ascii();
    let (mut rest, mut names) = (text, Vec::new());
    loop {
        rest = rest.trim_start_matches(is_space);
        let mut name = String::new();
        if rest.starts_with(letter) {
            let end = rest.find(|c| !letter(c) && !matches!(c, '0'..='9' | '$')).unwrap_or(rest.len());
            (name, rest) = (rest[..end].to_ascii_lowercase(), &rest[end..]);
        } else {
            while let Some(quoted) = rest.strip_prefix('"') {
                let (part, after) = quoted.split_once('"').ok_or_else(invalid)?;
                name.push_str(part);
                name.extend(after.starts_with('"').then_some('"'));
                rest = after;
            }
        }
        if name.is_empty() {
            return Err(invalid());
        }
        names.push(name);
        rest = rest.trim_start_matches(is_space);
        match rest.strip_prefix('.') {
            Some(after) => rest = after,
            None if strict && !rest.is_empty() => return Err(invalid()),
            None => return Ok(names),
        }
    }
}

pub fn format(template: &str, arguments: &[Option<&str>], out: &mut String) -> Result<()> {
    let (start, mut next, mut rest, mut quoted) = (out.len(), 0, template, String::new());
    let mut argument = |position: Option<usize>| {
        next = position.unwrap_or(next + 1);
        let found = arguments.get(next.wrapping_sub(1)).copied();
        found.ok_or_else(|| Error::invalid_argument(format!("format() has no argument {next}")))
    };
    while let Some((plain, specifier)) = rest.split_once('%') {
        out.push_str(plain);
        rest = specifier;
        if take(&mut rest, '%') {
            out.push('%');
            continue;
        }
        let position = take_position(&mut rest);
        let left = rest.starts_with('-');
        rest = rest.trim_start_matches('-');
        let width = if take(&mut rest, '*') { argument(take_position(&mut rest))? } else { take_digits(&mut rest) };
        let width: i32 = width.map_or(Ok(0), parse_integer)?;
        let kind = rest.chars().next().filter(|kind| matches!(kind, 's' | 'I' | 'L'));
        let kind = kind.ok_or_else(|| Error::invalid_argument("a format() specifier must end in s, I or L"))?;
        rest = &rest[1..];
        quoted.clear();
        match (kind, argument(position)?) {
            ('s', value) => quoted.push_str(value.unwrap_or_default()),
            ('I', Some(value)) => quote_ident(value, &mut quoted),
            ('I', None) => return Err(Error::new("22004", "null values cannot be formatted as an SQL identifier")),
            (_, Some(value)) => quote_literal(value, &mut quoted),
            (_, None) => quoted.push_str("NULL"),
        }
        let length = width.saturating_abs().max(quoted.chars().count() as i32);
        check_size(out.len() - start + length as usize)?;
        (if left || width < 0 { rpad } else { lpad })(&quoted, length, " ", out)?;
    }
    out.push_str(rest);
    Ok(())
}

fn take(rest: &mut &str, c: char) -> bool {
    rest.strip_prefix(c).map(|after| *rest = after).is_some()
}

fn take_digits<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let digits;
    (digits, *rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    (!digits.is_empty()).then_some(digits)
}

/// As in `2$`.
fn take_position(rest: &mut &str) -> Option<usize> {
    let mut after = *rest;
    let position = take_digits(&mut after)?.parse().ok()?;
    *rest = after.strip_prefix('$')?;
    Some(position)
}
