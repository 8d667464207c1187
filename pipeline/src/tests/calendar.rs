use super::*;
use crate::{Calendar, Zone};

fn calendar(cadence: Cadence, zone: &str, starting: &str) -> Calendar {
    Calendar::of_schedule(&Schedule { cadence, zone: zone.to_owned(), starting: Some(at(starting)), until: None })
        .unwrap()
        .unwrap()
}

#[test]
fn intervals_follow_the_zones_clocks() {
    let (every, cron) = (Cadence::Every, |text: &str| Cadence::Cron(text.to_owned()));
    let month = Span { months: 1, days: 0, micros: 0 };
    // Berlin skips 02:00 to 03:00 on 29 March 2026, and repeats it on 25 October. Santiago skips midnight.
    let cases = [
        (every(DAY), "Europe/Berlin", "2026-03-28 00:00+01", &["2026-03-29 00:00+01", "2026-03-30 00:00+02"][..]),
        (every(DAY), "Europe/Berlin", "2026-10-24 00:00+02", &["2026-10-25 00:00+02", "2026-10-26 00:00+01"]),
        (every(DAY), "Europe/Berlin", "2026-03-28 02:30+01", &["2026-03-29 03:00+02", "2026-03-30 02:30+02"]),
        (every(DAY), "Europe/Berlin", "2026-10-24 02:30+02", &["2026-10-25 02:30+02", "2026-10-26 02:30+01"]),
        (every(DAY), "America/Santiago", "2026-09-05 00:00-04", &["2026-09-06 01:00-03", "2026-09-07 00:00-03"]),
        (every(hours(1)), "Europe/Berlin", "2026-03-29 01:00+01", &["2026-03-29 03:00+02", "2026-03-29 04:00+02"]),
        (every(hours(1)), "Europe/Berlin", "2026-10-25 02:00+02", &["2026-10-25 02:00+01", "2026-10-25 03:00+01"]),
        (every(month), "UTC", "2026-01-31 00:00+00", &["2026-02-28 00:00+00", "2026-03-31 00:00+00"]),
        (cron("30 2 * * *"), "Europe/Berlin", "2026-03-28 02:30+01", &["2026-03-29 03:00+02", "2026-03-30 02:30+02"]),
        (cron("30 2 * * *"), "Europe/Berlin", "2026-10-24 02:30+02", &["2026-10-25 02:30+02", "2026-10-26 02:30+01"]),
        (cron("*/30 * * * *"), "Europe/Berlin", "2026-03-29 01:30+01", &["2026-03-29 03:00+02", "2026-03-29 03:30+02"]),
        (cron("*/30 * * * *"), "Europe/Berlin", "2026-10-25 02:00+02", &["2026-10-25 02:30+02", "2026-10-25 03:00+01"]),
        (cron("0 0 * * 0"), "UTC", "2026-03-01 00:00+00", &["2026-03-08 00:00+00", "2026-03-15 00:00+00"]),
        (cron("0 9 * * MON-FRI"), "Asia/Kolkata", "2026-03-06 03:30+00", &["2026-03-09 03:30+00"]),
        (cron("0 0 13 * 5"), "UTC", "2026-04-10 00:00+00", &["2026-04-13 00:00+00", "2026-04-17 00:00+00"]),
    ];
    for (cadence, zone, first, later) in cases {
        let (name, calendar) = (format!("{cadence:?} in {zone} from {first}"), calendar(cadence, zone, first));
        let found: Vec<_> = calendar.gaps(calendar.ceiling(at(first))..i64::MAX, &[]).take(later.len()).collect();
        assert_eq!(found[0].start, at(first), "{name}");
        assert_eq!(
            Vec::from_iter(found.iter().map(|own| own.end)),
            Vec::from_iter(later.iter().map(|text| at(text))),
            "{name}"
        );
    }
}

#[test]
fn every_instant_lies_in_one_interval() {
    let mut random = fastrand::Rng::with_seed(7);
    let crons = ["*/20 * * * *", "30 2 * * *", "15 1-3 * * 0"].map(|text| Cadence::Cron(text.to_owned()));
    for cadence in [hours(5), DAY, Span { months: 1, ..DAY }]
        .map(|span| Cadence::Every(Span { days: u32::from(span == DAY), ..span }))
        .into_iter()
        .chain(crons)
    {
        for (zone, change) in [
            ("Europe/Berlin", "2026-03-29 01:00+00"),
            ("Europe/Berlin", "2026-10-25 01:00+00"),
            ("Australia/Lord_Howe", "2026-04-04 15:00+00"),
        ] {
            let calendar = calendar(cadence.clone(), zone, "2026-01-01 01:30+00");
            for time in std::iter::repeat_with(|| at(change) + random.i64(-3 * HOUR..3 * HOUR)).take(100) {
                let (start, end) = (calendar.floor(time), calendar.after(time));
                assert!(start <= time && time < end, "{cadence:?} in {zone} at {time}");
                assert_eq!(
                    (calendar.after(start), calendar.floor(end - 1), calendar.floor(end)),
                    (end, start, end),
                    "{cadence:?} in {zone} at {time}"
                );
            }
        }
    }
}

#[test]
fn a_source_has_an_instance_for_each_hour_that_its_clock_shows() {
    let calendar = Calendar::of_source(hours(1), Zone::named("europe/berlin").unwrap());
    let count = |from, to| calendar.gaps(at(from)..at(to), &[]).count();
    assert_eq!(count("2026-03-29 00:00+01", "2026-03-30 00:00+02"), 23);
    assert_eq!(count("2026-10-25 00:00+02", "2026-10-26 00:00+01"), 24);
}
