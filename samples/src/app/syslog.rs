//! RFC 3164 as rsyslog writes it to a file: no priority, no year, and control characters in octal.

use super::event::{Event, Field};
use crate::line::Line;

pub fn write(event: &Event, line: &mut Line) {
    line.syslog_time(event.epoch_ms).text(" ").text(event.get(Field::Host)).text(" ");
    // Jobs log under their own names, as scripts do through `logger`, which gives no process id.
    match event.get(Field::Job) {
        "" => line.text(event.get(Field::Service)).text("[").number(300 + event.host_bits % 60_000).text("]: "),
        job => line.text(job).text(": "),
    };
    for character in event.message() {
        match character {
            '\n' => line.text("#012"),
            '\t' => line.text("#011"),
            _ => line.character(character),
        };
    }
}
