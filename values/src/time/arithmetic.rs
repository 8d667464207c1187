//! The operators, and the functions that are made of them. An infinity stays what it is.

use super::calendar::Civil;
use super::{DAY, Date, Interval, Time, Timestamp, TimestampTz, Zone, out_of_range, whole};
use crate::{Error, Result};

impl Date {
    #[inline]
    pub fn plus_days(self, days: i64) -> Result<Date> {
        if self.is_finite() { Date::checked(days.saturating_add(self.0.into())) } else { Ok(self) }
    }

    #[inline]
    pub fn minus_days(self, days: i64) -> Result<Date> {
        self.plus_days(days.saturating_neg())
    }

    /// `self - earlier`, in days.
    #[inline]
    pub fn since(self, earlier: Date) -> Result<i32> {
        if !self.is_finite() || !earlier.is_finite() {
            return Err(Error::new("22008", "cannot subtract infinite dates"));
        }
        self.0.checked_sub(earlier.0).ok_or_else(|| out_of_range("date"))
    }
}

impl Time {
    /// Goes round the clock.
    #[inline]
    pub fn plus(self, interval: Interval) -> Time {
        Time(self.0.wrapping_add(interval.micros).rem_euclid(DAY))
    }

    #[inline]
    pub fn minus(self, interval: Interval) -> Time {
        Time(self.0.wrapping_sub(interval.micros).rem_euclid(DAY))
    }

    /// `self - earlier`.
    #[inline]
    pub fn since(self, earlier: Time) -> Interval {
        Time(self.0.wrapping_sub(earlier.0)).interval()
    }
}

impl Timestamp {
    #[inline]
    pub fn plus(self, interval: Interval) -> Result<Timestamp> {
        TimestampTz(self.0).plus(interval, &Zone::UTC).map(|sum| Timestamp(sum.0))
    }

    #[inline]
    pub fn minus(self, interval: Interval) -> Result<Timestamp> {
        self.plus(interval.negate()?)
    }

    /// `self - earlier`, in days of 24 hours and a rest.
    #[inline]
    pub fn since(self, earlier: Timestamp) -> Result<Interval> {
        if !self.is_finite() || !earlier.is_finite() {
            return Err(Error::new("22008", "cannot subtract infinite timestamps"));
        }
        let micros = self.0.checked_sub(earlier.0).ok_or_else(|| out_of_range("interval"))?;
        Ok(Interval { months: 0, days: (micros / DAY) as i32, micros: micros % DAY })
    }

    /// `age(self, earlier)`.
    pub fn age(self, earlier: Timestamp) -> Result<Interval> {
        age(self, earlier, self < earlier)
    }

    /// `date_bin(stride, self, origin)`.
    #[inline]
    pub fn bin(self, stride: Interval, origin: Timestamp) -> Result<Timestamp> {
        if !self.is_finite() {
            return Ok(self);
        } else if !origin.is_finite() {
            return Err(out_of_range("origin"));
        } else if stride.months != 0 {
            return Err(Error::new("0A000", "timestamps cannot be binned into intervals containing months or years"));
        }
        let stride = i64::try_from(stride.span()).map_err(|_| out_of_range("interval"))?;
        if stride <= 0 {
            return Err(Error::new("22008", "stride must be greater than zero"));
        }
        let distance = self.0.checked_sub(origin.0).ok_or_else(|| out_of_range("interval"))?;
        Timestamp::checked(self.0.saturating_sub(distance.rem_euclid(stride)))
    }
}

impl TimestampTz {
    /// Adds the months and then the days on the zone's wall clock, and the rest as elapsed time.
    #[inline]
    pub fn plus(mut self, interval: Interval, zone: &Zone) -> Result<TimestampTz> {
        if !self.is_finite() {
            return Ok(self);
        }
        if interval.months != 0 {
            let (days, micros) = zone.wall(self).0.split();
            let Civil { year, month, day } = Civil::of(days);
            let months = year * 12 + month - 1 + i64::from(interval.months);
            let date = Civil { year: months.div_euclid(12), month: months.rem_euclid(12) + 1, day };
            self = zone.instant(Timestamp::of(Civil { day: day.min(date.month_length()), ..date }.days(), micros))?;
        }
        if interval.days != 0 {
            let (days, micros) = zone.wall(self).0.split();
            self = zone.instant(Timestamp::of(days + i64::from(interval.days), micros))?;
        }
        TimestampTz::checked(self.0.saturating_add(interval.micros))
    }

    #[inline]
    pub fn minus(self, interval: Interval, zone: &Zone) -> Result<TimestampTz> {
        self.plus(interval.negate()?, zone)
    }

    /// `self - earlier`, in days of 24 hours and a rest.
    #[inline]
    pub fn since(self, earlier: TimestampTz) -> Result<Interval> {
        Timestamp(self.0).since(Timestamp(earlier.0))
    }

    /// `age(self, earlier)`.
    pub fn age(self, earlier: TimestampTz, zone: &Zone) -> Result<Interval> {
        age(zone.wall(self).0, zone.wall(earlier).0, self < earlier)
    }

    /// `date_bin(stride, self, origin)`.
    #[inline]
    pub fn bin(self, stride: Interval, origin: TimestampTz) -> Result<TimestampTz> {
        Timestamp(self.0).bin(stride, Timestamp(origin.0)).map(|start| TimestampTz(start.0))
    }
}

/// Subtracts field by field. A borrowed month is as long as the earlier time's.
fn age(later: Timestamp, earlier: Timestamp, reversed: bool) -> Result<Interval> {
    if reversed {
        return age(earlier, later, false)?.negate();
    } else if !later.is_finite() || !earlier.is_finite() {
        return Err(Error::unsupported("the age of an infinite timestamp"));
    }
    let (to, from) = (Civil::of(later.split().0), Civil::of(earlier.split().0));
    let micros = later.split().1 - earlier.split().1;
    let days = to.day - from.day + micros.div_euclid(DAY);
    let months = (to.year - from.year) * 12 + to.month - from.month + days.div_euclid(from.month_length()).min(0);
    let days = if days < 0 { days.rem_euclid(from.month_length()) } else { days };
    Interval::checked(months, days, micros.rem_euclid(DAY).into())
}

impl Interval {
    #[inline]
    pub fn plus(self, other: Interval) -> Result<Interval> {
        self.combine(other, 1)
    }

    #[inline]
    pub fn minus(self, other: Interval) -> Result<Interval> {
        self.combine(other, -1)
    }

    #[inline]
    pub fn negate(self) -> Result<Interval> {
        Interval::default().minus(self)
    }

    #[inline]
    fn combine(self, other: Interval, sign: i64) -> Result<Interval> {
        Interval::checked(
            i64::from(self.months) + sign * i64::from(other.months),
            i64::from(self.days) + sign * i64::from(other.days),
            i128::from(self.micros) + i128::from(sign) * i128::from(other.micros),
        )
    }

    #[inline]
    pub fn times(self, factor: f64) -> Result<Interval> {
        self.scale(|part| part * factor)
    }

    #[inline]
    pub fn divided_by(self, divisor: f64) -> Result<Interval> {
        if divisor == 0.0 { Err(Error::division_by_zero()) } else { self.scale(|part| part / divisor) }
    }

    /// Fractions of months spill into days, and those of days into seconds, each rounded to six decimals.
    #[inline]
    fn scale(self, scale: impl Fn(f64) -> f64) -> Result<Interval> {
        let six_decimals = |value: f64| (value * 1e6).round_ties_even() / 1e6;
        let (months, days) = (scale(self.months.into()), scale(self.days.into()));
        let spilled_days = six_decimals(months.fract() * 30.0);
        let seconds = six_decimals((days.fract() + spilled_days - spilled_days.trunc()) * 86_400.0);
        let carried_days = (seconds / 86_400.0).trunc();
        let micros = whole(scale(self.micros as f64) + (seconds - carried_days * 86_400.0) * 1e6);
        let days = days.trunc() + spilled_days.trunc() + carried_days;
        Interval::checked(months as i64, days as i64, micros.map_or(i128::MAX, i128::from))
    }

    pub fn justify_hours(self) -> Result<Interval> {
        let (days, micros) = carry(self.days.into(), self.micros, DAY);
        Interval::checked(self.months.into(), days, micros.into())
    }

    pub fn justify_days(self) -> Result<Interval> {
        let (months, days) = carry(self.months.into(), self.days.into(), 30);
        Interval::checked(months, days, self.micros.into())
    }

    /// `justify_interval`.
    pub fn justify(self) -> Result<Interval> {
        let (days, micros) = carry(i64::from(self.months) * 30 + i64::from(self.days), self.micros, DAY);
        Interval::checked(days / 30, days % 30, micros.into())
    }
}

/// Moves whole units of `size` from `small` to `large`, and gives both one sign.
fn carry(large: i64, small: i64, size: i64) -> (i64, i64) {
    let (large, small) = (large + small / size, small % size);
    let borrow = if large.signum() == -small.signum() { large.signum() } else { 0 };
    (large - borrow, small + borrow * size)
}
