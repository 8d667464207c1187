//! One event, before it has a format.

use std::iter;

use super::Level;
use crate::line::Line;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Time,
    Level,
    Type,
    Service,
    Host,
    Tenant,
    TraceId,
    UserId,
    Method,
    Path,
    Status,
    DurationMs,
    Bytes,
    DbTable,
    DbRows,
    CacheKey,
    CacheHit,
    Job,
    Attempt,
    Amount,
    Message,
}

/// Indexed by [`Field`].
pub(super) const NAMES: [&str; Field::Message as usize + 1] = [
    "ts",
    "level",
    "type",
    "service",
    "host",
    "tenant",
    "trace_id",
    "user_id",
    "method",
    "path",
    "status",
    "duration_ms",
    "bytes",
    "db_table",
    "db_rows",
    "cache_key",
    "cache_hit",
    "job",
    "attempt",
    "amount",
    "message",
];

/// The message is held escaped for JSON. No other value has a blank, a comma or a character that needs an escape.
#[derive(Default)]
pub struct Event {
    pub(super) epoch_ms: i64,
    pub(super) level: Level,
    /// Arbitrary bits, the same for all events of a host.
    pub(super) host_bits: u64,
    values: [Line; NAMES.len()],
    order: Vec<Field>,
}

impl Event {
    pub(super) fn start(&mut self, epoch_ms: i64, level: Level, host_bits: u64) {
        (self.epoch_ms, self.level, self.host_bits) = (epoch_ms, level, host_bits);
        for field in self.order.drain(..) {
            self.values[field as usize].clear();
        }
    }

    /// Adds a field, and returns the place for its value.
    pub(super) fn set(&mut self, field: Field) -> &mut Line {
        self.order.push(field);
        &mut self.values[field as usize]
    }

    /// Empty if the field is absent.
    pub(super) fn get(&self, field: Field) -> &str {
        self.values[field as usize].as_str()
    }

    /// The fields present, with their names and values, in the order that they were set.
    pub(super) fn fields(&self) -> impl Iterator<Item = (Field, &str, &str)> {
        self.order.iter().map(|&field| (field, NAMES[field as usize], self.get(field)))
    }

    /// Every value but the message, absent ones too, in the order of [`NAMES`].
    pub(super) fn values_before_message(&self) -> impl Iterator<Item = &str> {
        self.values[..Field::Message as usize].iter().map(Line::as_str)
    }

    /// The message with its escapes undone.
    pub(super) fn message(&self) -> impl Iterator<Item = char> {
        let mut rest = self.get(Field::Message).chars();
        iter::from_fn(move || match rest.next()? {
            '\\' => match rest.next()? {
                'n' => Some('\n'),
                't' => Some('\t'),
                'u' => char::from_u32((0..4).try_fold(0, |code, _| Some(code * 16 + rest.next()?.to_digit(16)?))?),
                literal => Some(literal),
            },
            plain => Some(plain),
        })
    }
}
