//! The proleptic Gregorian calendar, over a wider range than chrono's. Days count from 1970.

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// The arithmetic runs in 400-year cycles of years that begin in March. It starts this many cycles before year 0, so
/// that it needs no signs.
const CYCLES: i64 = 1 << 24;
const START: i64 = 719_468 + CYCLES * 146_097;

/// Year 0 is 1 BC.
#[derive(Clone, Copy)]
pub struct Civil {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl Civil {
    #[inline]
    pub fn of(days: i64) -> Civil {
        let quarters = 4 * (days + START) as u64 + 3;
        let (century, quarters) = (quarters / 146_097, (quarters % 146_097) as u32 | 3);
        let (year_of_century, day_of_year) = (quarters / 1_461, quarters % 1_461 / 4);
        let months_after_march = (5 * day_of_year + 2) / 153;
        let next_year = u32::from(months_after_march >= 10);
        Civil {
            year: century as i64 * 100 + i64::from(year_of_century + next_year) - CYCLES * 400,
            month: (months_after_march + 3 - 12 * next_year).into(),
            day: (day_of_year - (153 * months_after_march + 2) / 5 + 1).into(),
        }
    }

    #[inline]
    pub fn days(self) -> i64 {
        let early = i64::from(self.month <= 2);
        let (year, months_after_march) = ((self.year - early + CYCLES * 400) as u64, self.month + 12 * early - 3);
        let years = 365 * year + year / 4 - year / 100 + year / 400;
        years as i64 + (153 * months_after_march + 2) / 5 + self.day - 1 - START
    }

    #[inline]
    pub fn month_length(self) -> i64 {
        match self.month {
            2 => 28 + i64::from(self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    #[inline]
    pub fn is_valid(self) -> bool {
        (1..=12).contains(&self.month) && (1..=self.month_length()).contains(&self.day)
    }

    #[inline]
    pub fn day_of_year(self) -> i64 {
        self.days() - first_of(self.year, 1) + 1
    }
}

#[inline]
pub fn first_of(year: i64, month: i64) -> i64 {
    Civil { year, month, day: 1 }.days()
}

/// Sunday is 0.
#[inline]
pub fn weekday(days: i64) -> i64 {
    (days + 4).rem_euclid(7)
}

/// The day on which the ISO week began.
#[inline]
pub fn monday(days: i64) -> i64 {
    days - weekday(days - 1)
}

/// The ISO year and week: those of the week's Thursday.
#[inline]
pub fn iso_week(days: i64) -> (i64, i64) {
    let thursday = Civil::of(monday(days) + 3);
    (thursday.year, (thursday.day_of_year() + 6) / 7)
}

/// Which year, century or millennium a year is in. There is no number 0: BC is negative.
#[inline]
pub fn ordinal(year: i64, length: i64) -> i64 {
    (year - 1).div_euclid(length) + i64::from(year > 0)
}
