use super::*;

/// 2025-06-01, as a file's modification time.
const ANCHOR: i64 = 1_748_736_000 * MICROS;

fn check(format: &str, zone: &str, cases: &[(&str, &str)]) {
    let mut reader = TimeReader::new(TimeFormat::parse(format).unwrap(), Zone::parse(zone).unwrap(), ANCHOR);
    for (text, expected) in cases {
        // The second reading comes from the remembered minute.
        for _ in 0..2 {
            let time = reader.read(text.as_bytes()).and_then(DateTime::from_timestamp_micros);
            assert_eq!(time.map_or(String::new(), |time| time.naive_utc().to_string()), *expected, "{text}");
        }
    }
}

#[test]
fn spellings() {
    let same = [
        "2025-03-01T10:00:05Z",
        "2025-03-01 10:00:05",
        "2025/03/01 10:00:05",
        "2025-3-1 10:0:5",
        "2025-03-01T15:30:05+05:30",
        "2025-03-01 02:00:05 -0800",
        "2025-03-01 11:00:05+01",
        "2025-03-01 11:00:05 +0100 CET",
        "2025-03-01 05:00:05 EST",
        "2025-03-01-10.00.05",
        "2025/03/01 - 10:00:05",
        "20250301T100005Z",
        "20250301100005.000",
        "20250301-10:00:05",
        "250301 100005",
        "25/03/01 10:00:05",
        "01/Mar/2025:10:00:05 +0000",
        "01-Mar-2025 10:00:05",
        "1 March 2025 10:00:05",
        "01.03.2025 10:00:05",
        "Sat, 01 Mar 2025 10:00:05 GMT",
        "Sat Mar  1 10:00:05 UTC 2025",
        "Mar 1, 2025 10:00:05 AM",
        "Mar  1 10:00:05",
        "03-01 10:00:05",
        "0301 10:00:05",
        "1740823205",
        "1740823205000",
        "1740823205000000",
        "1740823205000000000",
        "1.740823205e9",
    ];
    check("auto", "UTC", &same.map(|text| (text, "2025-03-01 10:00:05")));
    check(
        "auto",
        "UTC",
        &[
            ("2025-03-01T01:00:00.25+05:30", "2025-02-28 19:30:00.250"),
            ("2025-03-01 10:00:05,123", "2025-03-01 10:00:05.123"),
            ("2025-03-01T10:00:05.123456789Z", "2025-03-01 10:00:05.123456"),
            ("1740823205.1234567", "2025-03-01 10:00:05.123456"),
            ("Mar 1, 2025 12:00:05 AM", "2025-03-01 00:00:05"),
            ("2016-12-31T23:59:60Z", "2017-01-01 00:00:00"),
            ("2025-03-01", "2025-03-01 00:00:00"),
            ("Dec 31 23:59:58", "2024-12-31 23:59:58"),
            ("Feb 29 00:00:00", "2024-02-29 00:00:00"),
        ],
    );
    let unreadable =
        ["", "soon", "2025-02-30 10:00:00", "2025-03-01 24:00:00", "01/02/2025 10:00:00", "1e30", "0000-01-01"];
    check("auto", "UTC", &unreadable.map(|text| (text, "")));
}

#[test]
fn options() {
    check("dmy", "UTC", &[("01/02/2025 10:00", "2025-02-01 10:00:00"), ("13/02/2025", "2025-02-13 00:00:00")]);
    check("mdy", "-02:00", &[("1/2/2025 1:00:00 PM", "2025-01-02 15:00:00"), ("13/02/2025", "")]);
    check("epoch_ms", "UTC", &[("1500", "1970-01-01 00:00:01.500")]);
    check("%d|%m|%y %Hh%M:%S.%f", "UTC", &[("01|02|25 10h00:01.5", "2025-02-01 10:00:01.500"), ("2025-03-01", "")]);
    check(
        "auto",
        "Europe/Berlin",
        &[
            ("2025-07-01 12:00:00", "2025-07-01 10:00:00"),
            ("2025-10-26 02:30:00", "2025-10-26 00:30:00"),
            ("2025-03-30 02:30:00", "2025-03-30 01:30:00"),
            ("2025-07-01 12:00:00Z", "2025-07-01 12:00:00"),
        ],
    );
}

#[test]
fn the_remembered_minute_never_changes_a_result() {
    let mut rng = fastrand::Rng::with_seed(3);
    let fresh = || TimeReader::new(TimeFormat::Auto, Zone::UTC, ANCHOR);
    let mut used = fresh();
    let seeds =
        ["2025-03-01T10:00:05.125Z", "2025-03-01 10:00:05,125", "01/Mar/2025:10:00:05 +0100", "20250301100005.000"];
    for round in 0..100_000 {
        let mut text = seeds[round / 25_000].as_bytes().to_vec();
        let at = rng.usize(..text.len());
        match rng.u8(..4) {
            0 => text[at] = b"0123456789.,:Z +"[rng.usize(..16)],
            1 => text.insert(at, b"0123456789.,:Z +"[rng.usize(..16)]),
            2 => drop(text.remove(at)),
            _ => {}
        }
        assert_eq!(used.read(&text), fresh().read(&text), "{}", text.escape_ascii());
        assert_eq!(used.read_certain(&text), fresh().read_certain(&text), "{}", text.escape_ascii());
    }
}
