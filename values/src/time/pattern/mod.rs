//! The templates of `to_char`, `to_timestamp` and `to_date`, compiled once for a whole column.

mod format;
mod parse;

use super::token::{eat, is_space};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Pattern {
    nodes: Vec<Node>,
    /// `to_char` gives NULL for no text, but an empty string for `""`.
    empty: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    /// An unquoted space or punctuation mark. In parsing, any other stands for it.
    Separator(u8),
    Literal(char),
    Field(Field),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Field {
    key: Key,
    /// The digits that it is padded to, or the letters of a name: 3, or 9 for the whole.
    width: u8,
    case: Case,
    /// `FM`: no padding.
    fill: bool,
    /// `TM`: names in the locale's language, which is English, with no padding.
    translate: bool,
    /// `TH` or `th`.
    ordinal: Option<Case>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Case {
    Upper,
    Title,
    Lower,
}

/// The keys after `OffsetHours` begin with a digit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Hash)]
enum Key {
    /// `FX`.
    Exact,
    Meridiem,
    Era,
    MonthName,
    DayName,
    Roman,
    ZoneName,
    Offset,
    OffsetHours,
    OffsetMinutes,
    Century,
    Year,
    YearWithComma,
    Quarter,
    Month,
    WeekOfYear,
    WeekOfMonth,
    DayOfYear,
    Day,
    Weekday,
    IsoYear,
    IsoWeek,
    IsoDayOfYear,
    IsoWeekday,
    Julian,
    Hour12,
    Hour24,
    Minute,
    Second,
    SecondOfDay,
    /// `MS` and `US`.
    Subsecond,
    /// `FF1` to `FF6`, which also round what is parsed.
    Fraction,
}

/// The spellings of each key, and their widths. A spelling comes before any that it begins with.
#[rustfmt::skip]
const KEYS: &[(Key, &[(&str, u8)])] = &[
    (Key::Meridiem, &[("A.M.", 4), ("P.M.", 4), ("AM", 2), ("PM", 2)]),
    (Key::Era, &[("A.D.", 4), ("B.C.", 4), ("AD", 2), ("BC", 2)]),
    (Key::MonthName, &[("MONTH", 9), ("Month", 9), ("MON", 3), ("Mon", 3)]),
    (Key::DayName, &[("DAY", 9), ("Day", 9), ("DY", 3), ("Dy", 3)]),
    (Key::Roman, &[("RM", 4)]), (Key::Exact, &[("FX", 0)]), (Key::Offset, &[("OF", 2)]),
    (Key::OffsetHours, &[("TZH", 2)]), (Key::OffsetMinutes, &[("TZM", 2)]), (Key::ZoneName, &[("TZ", 0)]),
    (Key::Century, &[("CC", 2)]), (Key::YearWithComma, &[("Y,YYY", 3)]),
    (Key::Year, &[("YYYY", 4), ("YYY", 3), ("YY", 2), ("Y", 1)]),
    (Key::Quarter, &[("Q", 1)]), (Key::Month, &[("MM", 2)]),
    (Key::WeekOfYear, &[("WW", 2)]), (Key::WeekOfMonth, &[("W", 1)]),
    (Key::DayOfYear, &[("DDD", 3)]), (Key::Day, &[("DD", 2)]), (Key::Weekday, &[("D", 1)]),
    (Key::IsoDayOfYear, &[("IDDD", 3)]), (Key::IsoWeekday, &[("ID", 1)]), (Key::IsoWeek, &[("IW", 2)]),
    (Key::IsoYear, &[("IYYY", 4), ("IYY", 3), ("IY", 2), ("I", 1)]), (Key::Julian, &[("J", 1)]),
    (Key::Hour24, &[("HH24", 2)]), (Key::Hour12, &[("HH12", 2), ("HH", 2)]), (Key::Minute, &[("MI", 2)]),
    (Key::SecondOfDay, &[("SSSSS", 1), ("SSSS", 1)]), (Key::Second, &[("SS", 2)]),
    (Key::Subsecond, &[("MS", 3), ("US", 6)]),
    (Key::Fraction, &[("FF1", 1), ("FF2", 2), ("FF3", 3), ("FF4", 4), ("FF5", 5), ("FF6", 6)]),
];

/// The two words of a [`Key::Meridiem`] or [`Key::Era`], in the field's spelling.
fn choices(field: Field) -> [&'static str; 2] {
    match (field.key, field.width) {
        (Key::Meridiem, 2) => ["AM", "PM"],
        (Key::Meridiem, _) => ["A.M.", "P.M."],
        (_, 2) => ["AD", "BC"],
        _ => ["A.D.", "B.C."],
    }
}

/// Takes a word as it is spelled or all in lower case.
fn word(text: &mut &str, spelling: &str) -> Option<Case> {
    let (start, rest) = text.split_at_checked(spelling.len())?;
    let case = match start == spelling {
        true if spelling.ends_with(char::is_lowercase) => Case::Title,
        true => Case::Upper,
        false => start.bytes().eq(spelling.bytes().map(|byte| byte.to_ascii_lowercase())).then_some(Case::Lower)?,
    };
    *text = rest;
    Some(case)
}

fn next_char(text: &mut &str) -> Option<char> {
    text.chars().next().inspect(|c| *text = &text[c.len_utf8()..])
}

fn is_separator(c: char) -> bool {
    is_space(c) || c.is_ascii_punctuation()
}

impl Pattern {
    /// Any text is a pattern: what is not a field stands for itself.
    pub fn new(mut text: &str) -> Pattern {
        let (empty, text, mut nodes) = (text.is_empty(), &mut text, Vec::new());
        while !text.is_empty() {
            let fill = word(text, "FM").is_some();
            let translate = !fill && word(text, "TM").is_some();
            let mut spellings = KEYS.iter().flat_map(|(key, spellings)| spellings.iter().map(move |one| (*key, one)));
            let found = spellings.find_map(|(key, &(spelling, width))| Some((key, width, word(text, spelling)?)));
            if let Some((key, width, case)) = found {
                let ordinal = word(text, "TH");
                if ordinal.is_none() {
                    *text = text.strip_prefix("SP").unwrap_or(text);
                }
                nodes.push(Node::Field(Field { key, width, case, fill, translate, ordinal }));
            } else if eat(text, '"') {
                while let Some(c) = next_char(text).filter(|&c| c != '"') {
                    nodes.push(Node::Literal(if c == '\\' { next_char(text).unwrap_or(c) } else { c }));
                }
            } else if let Some(c) = next_char(text) {
                let c = if c == '\\' && eat(text, '"') { '"' } else { c };
                nodes.push(if is_separator(c) { Node::Separator(c as u8) } else { Node::Literal(c) });
            }
        }
        Pattern { nodes, empty }
    }
}
