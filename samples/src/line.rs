//! A line being composed. It avoids `std::fmt`, which would take most of the time for a corpus of gigabytes.

use chrono::{DateTime, Datelike, NaiveDateTime, Timelike};

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

#[derive(Default)]
pub struct Line(String);

impl Line {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn character(&mut self, character: char) -> &mut Self {
        self.0.push(character);
        self
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.0.push_str(text);
        self
    }

    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.text(itoa::Buffer::new().format(number))
    }

    /// The last `width` decimal digits, padded with zeros.
    pub fn digits(&mut self, number: u32, width: u32) -> &mut Self {
        self.0.extend((0..width).rev().map(|place| char::from(b'0' + (number / 10u32.pow(place) % 10) as u8)));
        self
    }

    /// The last `width` hexadecimal digits, padded with zeros.
    pub fn hex(&mut self, bits: u64, width: u32) -> &mut Self {
        let digit = |place: u32| char::from(b"0123456789abcdef"[(bits >> (4 * place) & 15) as usize]);
        self.0.extend((0..width).rev().map(digit));
        self
    }

    /// `2026-03-01T12:00:00.000Z`
    pub fn rfc3339_time(&mut self, epoch_ms: i64) -> &mut Self {
        self.iso_time(epoch_ms, "T", ".").text("Z")
    }

    /// `2026-03-01T12:00:00.000000000Z`. `extra_ns` is less than a millisecond.
    pub fn cri_time(&mut self, epoch_ms: i64, extra_ns: u32) -> &mut Self {
        self.iso_time(epoch_ms, "T", ".").digits(extra_ns, 6).text("Z")
    }

    /// `2026-03-01 12:00:00,000`
    pub fn log4j_time(&mut self, epoch_ms: i64) -> &mut Self {
        self.iso_time(epoch_ms, " ", ",")
    }

    /// `Mar  1 12:00:00`
    pub fn syslog_time(&mut self, epoch_ms: i64) -> &mut Self {
        let time = utc(epoch_ms);
        self.text(MONTHS[time.month0() as usize]).text(if time.day() < 10 { "  " } else { " " });
        self.number(time.day()).text(" ").time_of_day(time)
    }

    /// `01/Mar/2026:12:00:00 +0000`
    pub fn access_time(&mut self, epoch_ms: i64) -> &mut Self {
        let time = utc(epoch_ms);
        self.digits(time.day(), 2).text("/").text(MONTHS[time.month0() as usize]).text("/").number(time.year());
        self.text(":").time_of_day(time).text(" +0000")
    }

    fn iso_time(&mut self, epoch_ms: i64, after_date: &str, after_seconds: &str) -> &mut Self {
        let time = utc(epoch_ms);
        self.number(time.year()).text("-").digits(time.month(), 2).text("-").digits(time.day(), 2).text(after_date);
        self.time_of_day(time).text(after_seconds).digits((epoch_ms % 1000) as u32, 3)
    }

    fn time_of_day(&mut self, time: NaiveDateTime) -> &mut Self {
        self.digits(time.hour(), 2).text(":").digits(time.minute(), 2).text(":").digits(time.second(), 2)
    }
}

fn utc(epoch_ms: i64) -> NaiveDateTime {
    DateTime::from_timestamp_millis(epoch_ms).expect("the clock checks its range").naive_utc()
}
