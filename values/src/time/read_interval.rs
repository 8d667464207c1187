//! Reads intervals: counts with units, the SQL standard's forms, and ISO 8601's.

use super::token::{self, Fault, Kind, Parsed, eat, require, take};
use super::{DAY, Interval, Unit};
use crate::{Error, Result};

impl Interval {
    pub fn parse(text: &str) -> Result<Interval> {
        Interval::parse_fields(text, None, Unit::Second)
    }

    /// `interval 'text' [leading TO] last`. A bare number counts in `last`, and anything finer is dropped.
    pub fn parse_fields(text: &str, leading: Option<Unit>, last: Unit) -> Result<Interval> {
        let sum = match counts(text, leading == Some(Unit::Minute), last) {
            Err(Fault::Syntax) => iso(text),
            sum => sum,
        };
        let Sum { years, months, days, micros } = sum.map_err(|fault| fault.error("interval", text))?;
        let interval = Interval::checked(i64::from(years) * 12 + i64::from(months), days.into(), micros.into())?;
        if last == Unit::Second { Ok(interval) } else { interval.trunc(last) }
    }
}

#[derive(Default)]
struct Sum {
    years: i32,
    months: i32,
    days: i32,
    micros: i64,
}

fn add<T: Copy + Into<i128> + TryFrom<i128>>(part: &mut T, count: i64, scale: i64) -> Parsed<()> {
    let fit = |value: i128| T::try_from(value).map_err(|_| Fault::Overflow);
    *part = fit((*part).into() + fit(i128::from(count) * i128::from(scale))?.into())?;
    Ok(())
}

impl Sum {
    /// A fraction spills into the finer parts, but that of a year stops at months.
    fn add(&mut self, count: i64, fraction: f64, unit: Unit) -> Parsed<()> {
        let (fraction, scale) = match (unit, unit.micros(), unit.months()) {
            (Unit::Day | Unit::Week | Unit::Month, ..) => {
                let length = unit.micros().map_or(30, |micros| micros / DAY);
                if unit == Unit::Month { add(&mut self.months, count, 1) } else { add(&mut self.days, count, length) }?;
                let days = fraction * length as f64;
                add(&mut self.days, days as i64, 1)?;
                (days.fract(), DAY)
            }
            (_, Some(scale), _) => add(&mut self.micros, count, scale).map(|()| (fraction, scale))?,
            (_, _, Some(months @ 12..)) => {
                add(&mut self.years, count, months / 12)?;
                return add(&mut self.months, (fraction * (months / 12) as f64 * 12.0).round_ties_even() as i64, 1);
            }
            _ => return Err(Fault::Syntax),
        };
        let micros = fraction * scale as f64;
        add(&mut self.micros, micros as i64 + i64::from(micros.fract() > 0.5) - i64::from(micros.fract() < -0.5), 1)
    }
}

/// Goes from right to left, so that a unit is known before its count.
fn counts(text: &str, short_is_seconds: bool, last: Unit) -> Parsed<Sum> {
    let is_keyword = |word: &str| matches!(word, "y" | "m" | "d" | "h" | "s" | "mon" | "dec");
    let up_to = |unit: Unit| (2 << unit as u32) - 1;
    let (mut sum, mut unit, mut seen, mut ago) = (Sum::default(), Some(last), 0_u32, false);
    for (kind, text) in token::tokens(text, 256, is_keyword)?.iter().rev() {
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let clock = |text| token::clock(text, short_is_seconds).and_then(token::clock_micros);
        let clock = match kind {
            Kind::Word => {
                unit = Unit::of_word(text);
                ago |= text == "ago";
                require(unit.is_some() || text == "ago", Fault::Syntax)?;
                continue;
            }
            Kind::Clock => Some(clock(text)?),
            Kind::Signed => clock(&text[1..]).ok(),
            Kind::Number | Kind::Joined => None,
        };
        let given = if let Some(micros) = clock {
            (sum.micros, unit) = (sign * micros, Some(Unit::Day));
            up_to(Unit::Hour)
        } else {
            let mut rest = text.as_str();
            let mut count = token::integer(&mut rest)?;
            if eat(&mut rest, '-') {
                let months = token::integer(&mut rest)?;
                require((0..12).contains(&months), Fault::Overflow)?;
                require(rest.is_empty(), Fault::Syntax)?;
                let years = std::mem::replace(&mut count, sign * months);
                add(&mut count, years, 12)?;
                unit = Some(Unit::Month);
            }
            let (fraction, counted) = (sign as f64 * token::fraction(rest)?, unit.ok_or(Fault::Syntax)?);
            sum.add(count, fraction, counted)?;
            if counted == Unit::Hour {
                unit = Some(Unit::Day);
            }
            if counted == Unit::Second && fraction != 0.0 { up_to(counted) } else { 1 << counted as u32 }
        };
        require(seen & given == 0, Fault::Syntax)?;
        seen |= given;
    }
    require(seen != 0, Fault::Syntax)?;
    if ago {
        let negate = |part: i32| part.checked_neg().ok_or(Fault::Overflow);
        let micros = sum.micros.checked_neg().ok_or(Fault::Overflow)?;
        sum = Sum { years: negate(sum.years)?, months: negate(sum.months)?, days: negate(sum.days)?, micros };
    }
    Ok(sum)
}

/// `P1Y2M3W4DT5H6M7S`, or `P0001-02-03T04:05:06`.
fn iso(text: &str) -> Parsed<Sum> {
    const DATE: [(char, Unit); 4] = [('Y', Unit::Year), ('M', Unit::Month), ('D', Unit::Day), ('W', Unit::Week)];
    const TIME: [(char, Unit); 3] = [('H', Unit::Hour), ('M', Unit::Minute), ('S', Unit::Second)];
    let halves = text.strip_prefix('P').filter(|rest| !rest.is_empty()).ok_or(Fault::Syntax)?.split('T');
    let mut sum = Sum::default();
    for (half, mut rest) in halves.enumerate() {
        let (units, separator) = if half == 0 { (&DATE[..], '-') } else { (&TIME[..], ':') };
        let positional = !rest.contains(|c: char| c.is_ascii_uppercase());
        if half > 1 || positional && rest.len() == [8, 6][half] && rest.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(Error::unsupported("this form of ISO 8601 interval").into());
        }
        let mut positions = units[..3].iter();
        while !rest.is_empty() {
            let sign = if eat(&mut rest, '-') { -1.0 } else { 1.0 };
            let digits = take(&mut rest, |byte| byte.is_ascii_digit() || *byte == b'.');
            let value = sign * digits.parse::<f64>().map_err(|_| Fault::Syntax)?;
            require(value.abs() <= 1e15, Fault::Overflow)?;
            let unit = match positional {
                true => positions.next().filter(|_| rest.is_empty() || eat(&mut rest, separator) && !rest.is_empty()),
                false => units.iter().find(|(letter, _)| eat(&mut rest, *letter)),
            };
            sum.add(value as i64, value.fract(), unit.ok_or(Fault::Syntax)?.1)?;
        }
    }
    Ok(sum)
}
