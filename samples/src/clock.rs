//! When lines happen: busy days and quiet nights, slightly out of order.

use std::io;

use crate::random::Random;

const HOUR_MS: u64 = 3_600_000;
/// The start of the year 10000, which no format can write.
const LIMIT_EPOCH_SECONDS: i64 = 253_402_300_800;
/// Relative traffic in each hour of a UTC day.
const TRAFFIC: [u64; 24] = [5, 4, 3, 3, 3, 4, 6, 8, 10, 12, 13, 13, 14, 15, 15, 14, 13, 13, 12, 12, 11, 9, 8, 6];

/// Spreads a known number of lines over a span of days.
pub struct Clock {
    random: Random,
    start_epoch_ms: i64,
    lines: u64,
    line: u64,
    total_traffic: u64,
    /// Hours from the start to the current line, and the traffic in them.
    hour: u64,
    past_traffic: u64,
}

impl Clock {
    pub fn new(start_epoch_seconds: i64, days: u32, lines: u64, seed: u64) -> io::Result<Self> {
        if days == 0 || !(0..=LIMIT_EPOCH_SECONDS - i64::from(days) * 86_400).contains(&start_epoch_seconds) {
            let reason = "a corpus must span at least one day, within the years 1970 to 9999";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
        }
        Ok(Self {
            random: Random::new(!seed),
            start_epoch_ms: start_epoch_seconds * 1000,
            lines,
            line: 0,
            total_traffic: TRAFFIC.iter().sum::<u64>() * u64::from(days),
            hour: 0,
            past_traffic: 0,
        })
    }

    /// Call at most once for each line.
    pub fn next_epoch_ms(&mut self) -> i64 {
        // The line's place on an axis where an hour is as long as its traffic is heavy.
        let axis = u128::from(self.total_traffic * HOUR_MS);
        let slot_permille = u128::from(self.line) * 1000 + u128::from(self.random.below(1000));
        let place = (slot_permille * axis / (u128::from(self.lines) * 1000)) as u64;
        self.line += 1;
        while place >= (self.past_traffic + self.traffic()) * HOUR_MS {
            self.past_traffic += self.traffic();
            self.hour += 1;
        }
        let elapsed_ms = self.hour * HOUR_MS + (place - self.past_traffic * HOUR_MS) / self.traffic();
        // Shippers buffer, so some lines are written after later ones.
        let lag_ms = if self.random.percent(10) { self.random.skewed(8000) } else { 0 };
        self.start_epoch_ms + elapsed_ms.saturating_sub(lag_ms) as i64
    }

    fn traffic(&self) -> u64 {
        TRAFFIC[((self.start_epoch_ms as u64 / HOUR_MS + self.hour) % 24) as usize]
    }
}
