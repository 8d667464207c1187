//! What a field's values have been like so far, and the narrowest type that changes none of them.

use logmill_catalog::ColumnType;

use crate::batch::{Cell, Kind};
use crate::number::{self, Exact};
use crate::time::TimeReader;

const BOOL: u16 = 1;
const NUMBER: u16 = 1 << 1;
const TIME: u16 = 1 << 2;
const TEXT: u16 = 1 << 3;
const NOT_INTEGER: u16 = 1 << 4;
const NOT_BIGINT: u16 = 1 << 5;
const NOT_DOUBLE: u16 = 1 << 6;
const NOT_NUMERIC: u16 = 1 << 7;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Summary {
    seen: u16,
    /// The most digits that a number had before its point, and after it.
    whole_digits: u32,
    scale: u32,
}

impl Summary {
    pub const TEXT: Summary = Summary { seen: TEXT, whole_digits: 0, scale: 0 };
    pub const NUMBER: Summary = Summary { seen: NUMBER, whole_digits: 0, scale: 0 };
    pub const TIME: Summary = Summary { seen: TIME, whole_digits: 0, scale: 0 };

    pub fn merge(self, other: Summary) -> Summary {
        let (whole_digits, scale) = (self.whole_digits.max(other.whole_digits), self.scale.max(other.scale));
        Summary { seen: self.seen | other.seen, whole_digits, scale }
    }

    pub fn observe(mut self, cells: &[Cell], data: &[u8], times: &mut TimeReader) -> Summary {
        for cell in cells {
            match cell.kind {
                // The usual case: a number no longer than one seen before.
                Kind::Int if cell.len <= self.whole_digits.min(9) => {}
                Kind::Int | Kind::Decimal | Kind::Number => self.observe_number(cell.text(data), cell.kind),
                Kind::Bool => self.seen |= BOOL,
                Kind::Text if self.seen & TEXT == 0 && times.read_certain(cell.text(data)).is_some() => {
                    self.seen |= TIME
                }
                Kind::Text | Kind::Json => self.seen |= TEXT,
            }
        }
        self
    }

    #[inline]
    pub fn observe_number(&mut self, text: &[u8], kind: Kind) {
        let digits = text.strip_prefix(b"-").unwrap_or(text);
        let (mut seen, whole_digits, scale);
        match kind {
            Kind::Int => {
                let value = number::int(text);
                seen = if i32::try_from(value).is_ok() { 0 } else { NOT_INTEGER };
                seen |= if value.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS { 0 } else { NOT_DOUBLE };
                (whole_digits, scale) = (digits.len() as u32, 0);
            }
            Kind::Decimal => {
                let point = digits.iter().position(|&byte| byte == b'.').unwrap_or(0);
                (seen, whole_digits, scale) =
                    (NOT_INTEGER | NOT_BIGINT, point as u32, (digits.len() - point - 1) as u32);
            }
            _ => {
                let exact = Exact::parse(text);
                let whole = digits.iter().all(u8::is_ascii_digit);
                seen = NOT_INTEGER | if exact.is_some() { 0 } else { NOT_NUMERIC };
                if !whole || exact.and_then(|exact| i64::try_from(exact.scaled(0)?).ok()).is_none() {
                    seen |= NOT_BIGINT;
                }
                if whole || (self.seen & NOT_DOUBLE == 0 && number::double(text).is_none()) {
                    seen |= NOT_DOUBLE;
                }
                (whole_digits, scale) = exact.map_or((0, 0), |exact| (exact.whole_digits(), exact.scale()));
            }
        }
        *self = self.merge(Summary { seen: seen | NUMBER, whole_digits, scale });
    }

    /// The type of a new column.
    pub fn narrowest(self) -> ColumnType {
        match self.seen & (BOOL | NUMBER | TIME | TEXT) {
            BOOL => ColumnType::Boolean,
            TIME => ColumnType::TimestampTz,
            NUMBER => self.number_type().unwrap_or(ColumnType::Text),
            _ => ColumnType::Text,
        }
    }

    /// The narrowest type that holds all the numbers seen, whatever else was seen with them.
    pub fn number_type(self) -> Option<ColumnType> {
        let numeric = ColumnType::Numeric { precision: ColumnType::MAX_PRECISION, scale: self.scale.min(38) as u8 };
        [ColumnType::BigInt, ColumnType::Double, numeric].into_iter().find(|&kind| self.numbers_fit(kind))
    }

    pub fn numbers_fit(self, kind: ColumnType) -> bool {
        match kind {
            ColumnType::Integer => self.seen & NOT_INTEGER == 0,
            ColumnType::BigInt => self.seen & NOT_BIGINT == 0,
            ColumnType::Double => self.seen & NOT_DOUBLE == 0,
            ColumnType::Numeric { precision, scale } => {
                self.seen & NOT_NUMERIC == 0
                    && self.scale <= scale.into()
                    && self.whole_digits <= (precision - scale).into()
            }
            _ => false,
        }
    }

    /// What a column of this type rules out, so that widening never goes back to a narrower type.
    pub fn floor(kind: ColumnType) -> Summary {
        match kind {
            ColumnType::Double => Summary { seen: NOT_BIGINT, ..Summary::default() },
            ColumnType::Numeric { scale, .. } => {
                Summary { seen: NOT_BIGINT | NOT_DOUBLE, whole_digits: 0, scale: scale.into() }
            }
            _ => Summary::default(),
        }
    }
}
