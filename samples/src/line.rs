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
        let time = utc(epoch_ms);
        self.number(time.year()).text("-").digits(time.month(), 2).text("-").digits(time.day(), 2).text("T");
        self.time_of_day(time).text(".").digits((epoch_ms % 1000) as u32, 3).text("Z")
    }

    /// `01/Mar/2026:12:00:00 +0000`
    pub fn access_time(&mut self, epoch_ms: i64) -> &mut Self {
        let time = utc(epoch_ms);
        self.digits(time.day(), 2).text("/").text(MONTHS[time.month0() as usize]).text("/").number(time.year());
        self.text(":").time_of_day(time).text(" +0000")
    }

    fn time_of_day(&mut self, time: NaiveDateTime) -> &mut Self {
        self.digits(time.hour(), 2).text(":").digits(time.minute(), 2).text(":").digits(time.second(), 2)
    }
}

fn utc(epoch_ms: i64) -> NaiveDateTime {
    DateTime::from_timestamp_millis(epoch_ms).expect("the clock checks its range").naive_utc()
}
