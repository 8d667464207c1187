//! Regular expressions. A pattern is compiled together with its flags, which `sql/derived.sql` puts before it.

use logmill_values::regex::{Regex, like_escape, similar_to_regex};

use super::Table;
use super::kinds::*;
use crate::{Error, Result};

/// `flags:pattern`
type Flagged = Compiled<Regex>;

impl Compile for Regex {
    fn compile(text: &str) -> Result<Regex> {
        let (flags, pattern) = text.split_once(':').unwrap_or(("", text));
        Ok(Regex::new(pattern, flags)?)
    }
}

pub fn add(table: &mut Table) {
    functions! { table, call, out;
        "regexp_like()"(text: Text, regex: Flagged) -> bool = once(regex)?.is_match(text)?;
        "regexp_match()"(text: Text, regex: Flagged) -> List<Text> = once(regex)?.matches(text)?.next().transpose()?;
        "regexp_matches()"(text: Text, regex: Flagged) -> List<List<Text>> = {
            regex.matches(text)?.take(if regex.is_global() { usize::MAX } else { 1 }).collect::<Result<Vec<_>, _>>()?
        };
        "regexp_replace()"(text: Text, regex: Flagged, new: Text) -> Text = out.text(|out| regex.replace(text, new, out))?;
        "regexp_split()"(text: Text, regex: Flagged) -> List<Text> = once(regex)?.split(text)?;
        "regexp_count()"(text: Text, regex: Flagged, start: i32) -> i32 = once(regex)?.count(text, start)?;
        "regexp_substr()"(text: Text, regex: Flagged, start: i32, nth: i32, group: i32) -> Text = once(regex)?.substr(text, start, nth, group)?;
        "regexp_instr()"(text: Text, regex: Flagged, start: i32, nth: i32, end: i32, group: i32) -> i32 = {
            if !(0..=1).contains(&end) {
                Err(Error::sql("22023", format!("invalid value for parameter \"endoption\": {end}")))?;
            }
            once(regex)?.substr(text, start, nth, group)?.map_or(0, |found| {
                let offset = found.as_ptr() as usize - text.as_ptr() as usize + found.len() * end as usize;
                text[..offset].chars().count() as i32 + 1
            })
        };
        "substring()"(text: Text, regex: Flagged) -> Text = regex.substring(text)?;
        "like_escape"(pattern: Text, escape: Text) -> Text = like_escape(pattern, escape)?;
        "similar_to_escape"(pattern: Text, escape: Text) -> Text = similar_to_regex(pattern, escape)?;
    }
}

fn once(regex: &Regex) -> Result<&Regex> {
    if regex.is_global() {
        Err(Error::sql("22023", "this function does not support the \"global\" option"))
    } else {
        Ok(regex)
    }
}
