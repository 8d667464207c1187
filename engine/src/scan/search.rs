//! Tests that look for fixed phrases in a text column or its lower case: `LIKE`, `ILIKE`, `strpos` and simple regular
//! expressions. A [`Needle`] finds the texts that have the phrase, and only those are tested. Where the phrases have no
//! numbers or ids in them, the index's shapes are searched in place of the column.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, StringViewArray};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, LikeExpr};
use logmill_blocks::index::{is_legible, legible_part};
use logmill_blocks::{Needle, Rows, Vector};

use super::formula::{Applied, Expr, column_of, constant_of};
use super::input::{Input, Source};
use crate::Result;

/// With this many times fewer rows than texts, each row's is tested.
const SPARSE: usize = 8;
const MAX_PATTERN_BYTES: usize = 1024;

pub struct Search {
    pub column: usize,
    test: Applied,
    phrases: Phrases,
    needle: Option<Needle>,
    /// If no shape has this, no text has a phrase.
    hint: Option<Needle>,
}

#[derive(Default)]
struct Phrases {
    /// A text that matches has one of these.
    any_of: Vec<String>,
    any_case: bool,
    /// And every text that has one matches.
    suffice: bool,
    /// A text matches just if its shape does.
    are_legible: bool,
    /// The test is true of the texts that do not match.
    negated: bool,
}

impl Search {
    pub fn is(expr: &Expr) -> bool {
        recognize(expr).is_some()
    }

    pub fn is_in(expr: &Expr) -> bool {
        expr.exists(|part| Ok(Search::is(part))).unwrap_or(false)
    }

    pub fn of(expr: &Expr, source: &Source) -> Result<Option<Search>> {
        let Some((column, phrases)) = recognize(expr) else { return Ok(None) };
        // A pattern that is not valid must fail even if no text has its phrase.
        let test = Applied::over_columns(expr, source)?.0;
        let is_valid = test.of(&(Arc::new(StringViewArray::from(vec![""])) as ArrayRef)).is_ok();
        let legible: Vec<_> = phrases.any_of.iter().map(|phrase| legible_part(phrase).to_owned()).collect();
        let hint = (!phrases.are_legible).then(|| Needle::new(&legible, phrases.any_case)).flatten();
        let needle = Needle::new(&phrases.any_of, phrases.any_case).filter(|_| is_valid && source.paths.dictionaries);
        Ok(Some(Search { column, test, phrases, needle, hint }))
    }

    fn shapes(&self, input: Input) -> Option<Vector> {
        let may_serve = self.phrases.are_legible || self.hint.is_some();
        let column = input
            .varying(self.column)
            .filter(|_| may_serve && input.source.paths.indexes && input.summary.is_none())?;
        let lack_phrases =
            |shapes: &Vector| self.hint.iter().all(|hint| hint.find(shapes.values.as_string_view()).is_empty());
        input.block.shapes(column).filter(lack_phrases).inspect(|_| input.source.counts.shape_searches.add(1))
    }

    pub fn evaluate(&self, input: Input, rows: &Rows) -> Result<Vector> {
        let texts = self.shapes(input).map_or_else(|| input.column(self.column), Ok)?.select(rows)?;
        let Some(needle) = self.needle.as_ref().filter(|_| rows.len() * SPARSE >= texts.values.len()) else {
            return self.test.by_value(vec![texts], rows.len(), input.source);
        };
        input.source.counts.dictionary_uses.add(1);
        let (found, Phrases { suffice, negated, .. }) = (needle.find(texts.values.as_string_view()), &self.phrases);
        let tested = || self.test.of(&Vector::from(texts.values.clone()).select(&Rows::listed(found.clone()))?.values);
        let verdicts = (!suffice && !found.is_empty()).then(tested).transpose()?;
        let (verdicts, mut all) =
            (verdicts.as_ref().map(|verdicts| verdicts.as_boolean()), BooleanBufferBuilder::new(0));
        all.append_n(texts.values.len(), *negated);
        for (at, &place) in found.iter().enumerate() {
            all.set_bit(place as usize, verdicts.map_or(!negated, |verdicts| verdicts.value(at)));
        }
        Ok(texts.with_values(Arc::new(BooleanArray::new(all.finish(), texts.values.nulls().cloned()))))
    }
}

fn call<'a>(expr: &'a Expr, name: &str) -> Option<&'a [Expr]> {
    expr.downcast_ref::<ScalarFunctionExpr>().filter(|call| call.fun().name() == name).map(ScalarFunctionExpr::args)
}

fn text_of(expr: &Expr) -> Option<&str> {
    constant_of(expr)?.try_as_str()?.filter(|text| text.len() <= MAX_PATTERN_BYTES)
}

fn recognize(expr: &Expr) -> Option<(usize, Phrases)> {
    let (subject, mut phrases) = if let Some(like) = expr.downcast_ref::<LikeExpr>() {
        let phrases = of_like(text_of(like.pattern())?)?;
        (like.expr(), Phrases { any_case: like.case_insensitive(), negated: like.negated(), ..phrases })
    } else if let Some([subject, pattern]) = call(expr, "regexp_like()") {
        let (flags @ ("" | "i"), pattern) = text_of(pattern)?.split_once(':')? else { return None };
        (subject, Phrases { any_case: flags == "i", ..of_regex(pattern)? })
    } else {
        let test = expr
            .downcast_ref::<BinaryExpr>()
            .filter(|test| constant_of(test.right()) == Some(&ScalarValue::Int32(Some(0))))?;
        let ([subject, phrase], Operator::Gt | Operator::NotEq | Operator::Eq) =
            (call(test.left(), "strpos")?, test.op())
        else {
            return None;
        };
        let phrases = of_pieces(&[vec![text_of(phrase)?.to_owned()]], true);
        (subject, Phrases { suffice: true, negated: *test.op() == Operator::Eq, ..phrases })
    };
    let Some([inner]) = call(subject, "lower") else { return column_of(subject).map(|column| (column, phrases)) };
    // `İ` becomes an `i`, but is not found as one in another case. The same may hold outside ASCII.
    for phrase in &mut phrases.any_of {
        *phrase = longest(phrase.split(|letter: char| !letter.is_ascii() || letter.eq_ignore_ascii_case(&'i')));
    }
    Some((column_of(inner)?, Phrases { any_case: true, suffice: false, ..phrases }))
}

fn longest<T: AsRef<str>>(pieces: impl IntoIterator<Item = T>) -> String {
    pieces.into_iter().max_by_key(|piece| piece.as_ref().len()).map_or(String::new(), |piece| piece.as_ref().to_owned())
}

/// A match has all pieces of one alternative. With `any_gaps`, that is all it takes, but for their order and places.
fn of_pieces(alternatives: &[Vec<String>], any_gaps: bool) -> Phrases {
    let are_legible = any_gaps && alternatives.iter().flatten().all(|piece| is_legible(piece));
    Phrases { any_of: alternatives.iter().map(longest).collect(), are_legible, ..Phrases::default() }
}

fn of_like(pattern: &str) -> Option<Phrases> {
    let (mut pieces, mut any_gaps, mut characters) = (vec![String::new()], true, pattern.chars());
    while let Some(character) = characters.next() {
        match character {
            '%' | '_' => pieces.push(String::new()),
            '\\' => pieces.last_mut()?.push(characters.next()?),
            _ => pieces.last_mut()?.push(character),
        }
        any_gaps &= character != '_';
    }
    let suffice = any_gaps && matches!(&pieces[..], [before, _, after] if before.is_empty() && after.is_empty());
    // Testing each text's start costs less than searching all of it.
    let is_prefix = any_gaps && matches!(&pieces[..], [_, after] if after.is_empty());
    let mut phrases = of_pieces(&[pieces], any_gaps);
    phrases.any_of.retain(|_| !is_prefix);
    Some(Phrases { suffice, ..phrases })
}

/// For alternatives of plain pieces between `.*`, and for any one alternative that starts with plain text.
fn of_regex(pattern: &str) -> Option<Phrases> {
    let is_plain = |character: char| character.is_ascii() && !r"\.^$*+?()[]{}|".contains(character);
    let bare = pattern.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(pattern);
    let pieces = |alternative: &str| {
        let pieces = alternative.strip_prefix('^').unwrap_or(alternative);
        let pieces = pieces.strip_suffix('$').unwrap_or(pieces).split(".*");
        pieces.map(|piece| piece.chars().all(is_plain).then(|| piece.to_owned())).collect::<Option<Vec<_>>>()
    };
    if let Some(alternatives) = bare.split('|').map(pieces).collect::<Option<Vec<_>>>() {
        return Some(of_pieces(&alternatives, true));
    }
    let start = pattern.strip_prefix('^').unwrap_or(pattern);
    // Its last character may be one that a quantifier makes optional.
    let plain = start.find(|character| !is_plain(character))?.checked_sub(1).filter(|_| !pattern.contains('|'))?;
    Some(of_pieces(&[vec![start[..plain].to_owned()]], false))
}
