//! Comma-separated values, quoted by RFC 4180 where they need it. An absent field is empty.

use super::event::{Event, NAMES};
use crate::line::Line;

pub fn header() -> String {
    NAMES.join(",")
}

pub fn write(event: &Event, line: &mut Line) {
    for value in event.values_before_message() {
        line.text(value).text(",");
    }
    let quote = if event.message().any(|character| matches!(character, ',' | '"' | '\n')) { "\"" } else { "" };
    line.text(quote);
    for character in event.message() {
        match character {
            '"' => line.text("\"\""),
            _ => line.character(character),
        };
    }
    line.text(quote);
}
