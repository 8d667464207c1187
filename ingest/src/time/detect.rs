//! Finds the field that holds a record's time, by its name and its values.

use chrono::Datelike;
use logmill_catalog::{Error, ErrorKind, Result};

use super::civil::Civil;
use super::{TimeFormat, TimeReader, Zone, civil};
use crate::batch::{Batch, Field, FieldId, Kind};
use crate::schema::column_name;

/// Names that mean the record's own time, best first. A row that lacks the table's time field takes it from the
/// first [`STAND_INS`] of them.
const NAMES: [&str; 22] = [
    "ts",
    "timestamp",
    "time",
    "datetime",
    "date_time",
    "event_time",
    "eventtime",
    "log_time",
    "logtime",
    "time_iso8601",
    "time_local",
    "t",
    "t_date",
    "asctime",
    "timeunixnano",
    "realtime_timestamp",
    "timemillis",
    "logged_at",
    "start_time",
    "date",
    "created_at",
    "created",
];
pub const STAND_INS: usize = 3;
/// 1990 to 2100. A number outside these years is taken for a duration or a count.
pub const LIKELY_MICROS: std::ops::Range<i64> = 631_152_000_000_000..4_102_444_800_000_000;

/// Lower is better. The name of a time that is not the record's own, such as `expires_at`, ranks after [`NAMES`].
pub fn rank(name: &str) -> Option<usize> {
    let word = |word: &str| {
        ["ts", "at", "start", "when"].contains(&word)
            || word.contains("epoch")
            || word.contains("time")
            || word.contains("date")
    };
    NAMES.iter().position(|known| *known == name).or_else(|| name.split('_').any(word).then_some(NAMES.len()))
}

/// The best of the `allowed` fields.
pub fn choose(
    batch: &Batch,
    data: &[u8],
    format: &TimeFormat,
    zone: Zone,
    allowed: impl Fn(FieldId) -> bool,
) -> Option<FieldId> {
    let score = |field: &Field| {
        let rank = rank(&column_name(&field.path));
        let mut reader = TimeReader::new(
            date_order(field, data, format).unwrap_or(TimeFormat::MonthFirst),
            zone,
            LIKELY_MICROS.end / 2,
        );
        let is_time = |text: &&[u8]| match (civil::parse(text), Kind::of_bare(text).is_number(), rank) {
            (_, true, None) => false,
            (None, _, None) if !matches!(format, TimeFormat::Pattern(_)) => false,
            (None, ..) if !matches!(format, TimeFormat::Pattern(_) | TimeFormat::Epoch(_)) => {
                reader.read(text).is_some_and(|micros| LIKELY_MICROS.contains(&micros))
            }
            // A date alone is a birthday or a due date, unless its name says that it is the record's.
            (Some(civil), ..) if civil.clock.is_none() && rank.is_none_or(|rank| rank == NAMES.len()) => false,
            _ => reader.read(text).is_some(),
        };
        let readable = field.cells.iter().map(|cell| cell.text(data)).filter(is_time).count();
        let date_only = civil::parse(field.cells[0].text(data)).is_some_and(|civil| civil.clock.is_none());
        let is_rare = readable * 2 < batch.rows();
        // The name alone may be that of a time that some records have, such as `deleted_at`.
        let plausible = readable * 2 >= field.cells.len() && !(is_rare && rank.is_none_or(|rank| rank == NAMES.len()));
        plausible.then_some((date_only, is_rare, rank.unwrap_or(usize::MAX), field.cells[0].start))
    };
    let fields = batch.fields.iter().enumerate().filter(|(id, field)| !field.cells.is_empty() && allowed(*id));
    fields.filter_map(|(id, field)| Some((score(field)?, id))).min().map(|(_, id)| id)
}

/// Settles whether 01/02/2024 starts with the day, from a value that can only be read one way.
pub fn date_order(field: &Field, data: &[u8], format: &TimeFormat) -> Result<TimeFormat> {
    let dates = field.cells.iter().filter_map(|cell| Some((cell, civil::parse(cell.text(data).trim_ascii())?)));
    // 25/03/01 starts with the year, unless that cannot be, or only its end looks like a recent year.
    let is_recent = |two_digits: u32| (0..=2).contains(&(chrono::Utc::now().year() % 100 - two_digits as i32));
    let starts_with_year =
        |civil: &Civil| civil.month <= 12 && (is_recent(civil.year.unwrap_or(0) as u32 % 100) || !is_recent(civil.day));
    let mut short = dates.clone().take_while(|(_, civil)| civil.short && *format == TimeFormat::Auto).peekable();
    if short.peek().is_some() && short.any(|(_, civil)| starts_with_year(&civil)) {
        return Ok(TimeFormat::YearFirst);
    }
    let dates = dates.map(|(cell, civil)| (cell, if civil.short { civil.with_year_last() } else { civil }));
    let mut dates = dates.take_while(|(_, civil)| civil.either_order && *format == TimeFormat::Auto).peekable();
    let Some(&(first, _)) = dates.peek() else { return Ok(format.clone()) };
    match dates.find(|(_, civil)| civil.month > 12 || civil.day > 12) {
        Some((_, civil)) => Ok(if civil.month > 12 { TimeFormat::DayFirst } else { TimeFormat::MonthFirst }),
        None => {
            let (path, value) = (&field.path, String::from_utf8_lossy(first.text(data)));
            let message = format!(
                "{path} has the time {value}, which may start with the day or the month: \
 set time_format to 'dmy' or 'mdy' ('ymd' if it starts with the year)"
            );
            Err(Error::new(ErrorKind::BadData, message))
        }
    }
}

/// Fails if the field's first time is in a zone such as IST, which `time_zone` has to spell out.
pub fn check_zone(field: &Field, data: &[u8]) -> Result<()> {
    match field
        .cells
        .first()
        .map(|cell| cell.text(data))
        .filter(|text| civil::parse(text).is_some_and(|time| time.vague_zone))
    {
        Some(text) => {
            let (path, value) = (&field.path, String::from_utf8_lossy(text));
            let message = format!("{path} has the time {value}, whose zone has several meanings: set time_zone");
            Err(Error::new(ErrorKind::BadData, message))
        }
        None => Ok(()),
    }
}
