//! `cases.txt` holds the answers of PostgreSQL 15. An answer of `extract` is scaled as [`Unit::scale`] says.

use super::*;

/// Computes a case: a zone, an operation and its arguments. Gives the text, `NULL`, or the SQLSTATE.
fn answer(case: &[&str]) -> String {
    let mut out = Vec::new();
    match compute(case[0], case[1], &case[2..], &mut out) {
        Ok(true) => String::from_utf8(out).unwrap(),
        Ok(false) => "NULL".into(),
        Err(error) => error.sqlstate.into(),
    }
}

fn compute(zone: &str, operation: &str, arguments: &[&str], out: &mut Vec<u8>) -> Result<bool> {
    let context = &Context { zone: Zone::of_setting(zone)?, now: TimestampTz(1_704_164_645_000_000) };
    let zone = &context.zone;
    let date = |index: usize| Date::parse(arguments[index], context);
    let time = |index: usize| Time::parse(arguments[index], context);
    let ts = |index: usize| Timestamp::parse(arguments[index], context);
    let tz = |index: usize| TimestampTz::parse(arguments[index], context);
    let iv = |index: usize| Interval::parse(arguments[index]);
    let unit = |index: usize| Unit::parse(arguments[index]);
    let number = |index: usize| arguments[index].parse::<f64>().unwrap();
    let int = |index: usize| number(index) as i32;
    let pattern = || Pattern::new(arguments[1]);
    let part =
        |value: Option<i128>, out: &mut Vec<u8>| value.map(|value| out.extend(value.to_string().bytes())).is_some();
    match operation {
        "show" => out.extend(zone.name().bytes()),
        "date" => date(0)?.write(out),
        "time" => time(0)?.write(out),
        "ts" => ts(0)?.write(out),
        "tz" => tz(0)?.write(zone, out),
        "iv" => iv(0)?.write(out),
        "iv fields" => Interval::parse_fields(arguments[0], unit(1).ok(), unit(2)?)?.write(out),
        "tz json" => tz(0)?.write_json(zone, out),
        "tz at" => Zone::of_argument(arguments[1])?.local(tz(0)?)?.write(out),
        "ts at" => Zone::of_argument(arguments[1])?.instant(ts(0)?)?.write(zone, out),
        "date +" => date(0)?.plus_days(int(1).into())?.write(out),
        "time +" => time(0)?.plus(iv(1)?).write(out),
        "ts -" => ts(0)?.minus(iv(1)?)?.write(out),
        "tz +" => tz(0)?.plus(iv(1)?, zone)?.write(zone, out),
        "iv -" => iv(0)?.minus(iv(1)?)?.write(out),
        "iv *" => iv(0)?.times(number(1))?.write(out),
        "iv /" => iv(0)?.divided_by(number(1))?.write(out),
        "tz since" => tz(0)?.since(tz(1)?)?.write(out),
        "tz age" => tz(0)?.age(tz(1)?, zone)?.write(out),
        "tz bin" => tz(0)?.bin(iv(1)?, tz(2)?)?.write(zone, out),
        "tz round" => tz(0)?.round(int(1) as u32).write(zone, out),
        "iv round" => iv(0)?.round(int(1) as u32).write(out),
        "justify_hours" => iv(0)?.justify_hours()?.write(out),
        "justify_days" => iv(0)?.justify_days()?.write(out),
        "justify_interval" => iv(0)?.justify()?.write(out),
        "from_epoch" => TimestampTz::from_epoch(number(0))?.write(zone, out),
        "ts make" => Timestamp::make(int(0), int(1), int(2), int(3), int(4), number(5))?.write(out),
        "iv make" => Interval::make(int(0), int(1), int(2), int(3), int(4), int(5), number(6))?.write(out),
        "ts trunc" => ts(0)?.trunc(unit(1)?)?.write(out),
        "tz trunc" => tz(0)?.trunc(unit(1)?, zone)?.write(zone, out),
        "iv trunc" => iv(0)?.trunc(unit(1)?)?.write(out),
        "date extract" => return Ok(part(date(0)?.extract(unit(1)?)?, out)),
        "time extract" => return Ok(part(time(0)?.extract(unit(1)?)?, out)),
        "ts extract" => return Ok(part(ts(0)?.extract(unit(1)?)?, out)),
        "tz extract" => return Ok(part(tz(0)?.extract(unit(1)?, zone)?, out)),
        "iv extract" => return Ok(part(iv(0)?.extract(unit(1)?)?, out)),
        "ts to_char" => return pattern().format_timestamp(ts(0)?, out),
        "tz to_char" => return pattern().format_timestamptz(tz(0)?, zone, out),
        "iv to_char" => return pattern().format_interval(iv(0)?, out),
        "to_timestamp" => pattern().parse_timestamp(arguments[0], zone)?.write(zone, out),
        "to_date" => pattern().parse_date(arguments[0])?.write(out),
        _ => panic!("no operation {operation}"),
    }
    Ok(true)
}

fn check(cases: &str) {
    assert!(!cases.is_empty());
    for (case, expected) in cases.lines().map(|line| line.split_once(" => ").unwrap()) {
        assert_eq!(answer(&case.split('|').collect::<Vec<_>>()), expected, "{case}");
    }
}

#[test]
fn answers_are_postgresqls() {
    check(include_str!("cases.txt"));
}

#[test]
fn relative_words_follow_the_context() {
    check("America/New_York|tz|now => 2024-01-01 22:04:05-05\nAmerica/New_York|date|tomorrow => 2024-01-02");
}

#[test]
fn what_is_not_exact_is_refused() {
    check("ABC3DEF|show| => 0A000\nUTC|to_date|2024 1|IYYY IW => 0A000\nUTC|ts extract|infinity|epoch => 0A000");
}

#[test]
fn the_calendar_agrees_with_chrono() {
    for days in (-719_162..2_900_000).step_by(97) {
        let mut out = Vec::new();
        Date(days).write(&mut out);
        assert_eq!(out, chrono::NaiveDate::from_epoch_days(days).unwrap().to_string().as_bytes());
        assert_eq!(Civil::of(days.into()).days(), i64::from(days));
    }
}

#[test]
fn extreme_values_are_errors() {
    let zone = &Zone::of_setting("Pacific/Apia").unwrap();
    for (micros, count) in [(i64::MAX - 1, i32::MAX), (i64::MIN + 1, i32::MIN)] {
        let (at, interval) = (TimestampTz(micros), Interval { months: count, days: count, micros });
        assert!(at.plus(interval, zone).is_err() && zone.local(at).is_err());
        assert!(interval.times(2.0).is_err() && interval.justify().is_err());
        assert!(Date::make(count, 1, 1).is_err());
    }
}
