//! Text for a terminal. Strangers write log lines, so none of their characters may act as a control code.

use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

const TAB_STOP: usize = 8;

/// Keeps line breaks, turns tabs into spaces, and spells out other control characters as psql does.
pub fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    // Where the last tab stop or line began, so that a long line is measured only once.
    let mut stop = 0;
    for character in text.chars() {
        match character {
            '\n' => {
                out.push('\n');
                stop = out.len();
            }
            '\t' => {
                let spaces = TAB_STOP - out[stop..].width() % TAB_STOP;
                out.extend(std::iter::repeat_n(' ', spaces));
                stop = out.len();
            }
            '\r' => out.push_str("\\r"),
            '\0'..='\x1f' | '\x7f' => _ = write!(out, "\\x{:02X}", u32::from(character)),
            // The second set of control codes, and the marks that reorder what follows them.
            '\u{80}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                _ = write!(out, "\\u{:04X}", u32::from(character));
            }
            _ => out.push(character),
        }
    }
    out
}
