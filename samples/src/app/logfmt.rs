//! `key=value` pairs, quoted and escaped as Go's loggers do it. The message comes last, as `msg`.

use super::event::{Event, Field};
use crate::line::Line;

pub fn write(event: &Event, line: &mut Line) {
    for (_, name, value) in event.fields().filter(|&(field, ..)| field != Field::Message) {
        let quote = if value.contains('=') { "\"" } else { "" };
        line.text(name).text("=").text(quote).text(value).text(quote).text(" ");
    }
    line.text("msg=\"");
    for character in event.message() {
        match character {
            '"' | '\\' => line.text("\\").character(character),
            '\n' => line.text("\\n"),
            '\t' => line.text("\\t"),
            _ => line.character(character),
        };
    }
    line.text("\"");
}
