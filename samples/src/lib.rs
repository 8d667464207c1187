//! Seeded sample logs for `logmill demo` and the benchmarks.
//!
//! [`Corpus::write`] takes each record's time from `clock`, has `app` or `access` compose the record from `random`
//! choices, and cuts the stream into files. Only integer arithmetic is used, so a seed gives the same bytes on
//! every platform. Addresses and domains come from the private and documentation ranges.

mod access;
mod app;
mod clock;
mod line;
mod random;
mod shop;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use crate::app::{cri, csv, json, logfmt, multiline, syslog};
use crate::clock::Clock;
use crate::line::Line;
use crate::random::{Random, scramble};

/// The format of a corpus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// JSON lines from a shop's services: 21 fields over five record types.
    App,
    /// A web server's access log in the combined format.
    Access,
    /// The app's events as CSV, with a header in each file.
    Csv,
    /// The app's events as logfmt.
    Logfmt,
    /// The app's messages as rsyslog writes them (RFC 3164).
    Syslog,
    /// The app's messages as Kubernetes keeps them, a pod to each file, with long ones split.
    Cri,
    /// The app's messages in a log4j layout, with stack traces.
    Multiline,
}

/// A set of log files. Equal values give equal bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Corpus {
    pub kind: Kind,
    /// Records in all files together. In CSV, CRI and multi-line text, some take several lines.
    pub lines: u64,
    /// Decides only where the stream is cut: the records, in order, are the same for any count.
    pub files: u32,
    /// Every record's time lies within this many days from the start.
    pub days: u32,
    pub start_epoch_seconds: i64,
    pub seed: u64,
}

impl Corpus {
    /// Creates `folder` if it is missing and replaces files of the same names. Returns the paths, oldest first.
    /// A file's modification time is that of its last record, which is how a reader knows a syslog file's year.
    pub fn write(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        if self.files == 0 {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a corpus needs at least one file"));
        }
        let mut clock = Clock::new(self.start_epoch_seconds, self.days, self.lines, self.seed)?;
        let mut compose = self.composer();
        let files = u64::from(self.files);
        let mut line = Line::default();
        let mut paths = Vec::new();
        for index in 0..files {
            let path = folder.join(self.file_name(index));
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            let mut file = BufWriter::with_capacity(1 << 20, File::create(&path)?);
            if self.kind == Kind::Csv {
                writeln!(file, "{}", csv::header())?;
            }
            let mut epoch_ms = self.start_epoch_seconds * 1000;
            for _ in 0..self.lines / files + u64::from(index < self.lines % files) {
                epoch_ms = clock.next_epoch_ms();
                line.clear();
                compose(epoch_ms, &mut line);
                file.write_all(line.text("\n").as_bytes())?;
            }
            file.into_inner()?.set_modified(UNIX_EPOCH + Duration::from_millis(epoch_ms as u64))?;
            paths.push(path);
        }
        Ok(paths)
    }

    /// Each call of the result writes the next record, without its last newline.
    fn composer(&self) -> impl FnMut(i64, &mut Line) {
        let kind = self.kind;
        let mut access = access::Log::new(self.seed);
        let mut app = app::Log::new(self.seed);
        // A format's own choices are drawn apart, so that they leave the events alone.
        let mut random = Random::new(scramble(self.seed));
        move |epoch_ms, line| match kind {
            Kind::Access => access.compose(epoch_ms, line),
            Kind::App => json::write(app.next_event(epoch_ms), line),
            Kind::Csv => csv::write(app.next_event(epoch_ms), line),
            Kind::Logfmt => logfmt::write(app.next_event(epoch_ms), line),
            Kind::Syslog => syslog::write(app.next_event(epoch_ms), line),
            Kind::Cri => cri::write(app.next_event(epoch_ms), &mut random, line),
            Kind::Multiline => multiline::write(app.next_event(epoch_ms), &mut random, line),
        }
    }

    fn file_name(&self, index: u64) -> String {
        let digits = self.files.ilog10() as usize + 1;
        let numbered = |stem, extension| format!("{stem}-{:0digits$}.{extension}", index + 1);
        match self.kind {
            Kind::App | Kind::Logfmt | Kind::Multiline => numbered("app", "log"),
            Kind::Access => numbered("access", "log"),
            Kind::Csv => numbered("app", "csv"),
            Kind::Syslog => numbered("syslog", "log"),
            Kind::Cri => cri::file_name(index),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use chrono::{DateTime, Utc};
    use clap::ValueEnum;
    use serde_json::{Map, Value};

    use super::*;

    const START: i64 = 1_772_323_200;
    const END: i64 = START + 7 * 86_400;

    fn corpus(kind: Kind) -> Corpus {
        Corpus { kind, lines: 10_001, files: 4, days: 7, start_epoch_seconds: START, seed: 1 }
    }

    fn contents(corpus: &Corpus) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        corpus.write(folder.path()).unwrap().iter().map(|path| fs::read_to_string(path).unwrap()).collect()
    }

    #[test]
    fn the_seed_decides_the_bytes_and_the_file_count_does_not() {
        let header = csv::header() + "\n";
        let records = |corpus| contents(&corpus).concat().replace(&header, "");
        for &kind in Kind::value_variants() {
            let text = records(corpus(kind));
            assert!(text == records(Corpus { files: 1, ..corpus(kind) }));
            assert!(text != records(Corpus { seed: 2, ..corpus(kind) }));
        }
    }

    #[test]
    fn lines_are_shared_evenly_between_files() {
        let counts = |lines| -> Vec<usize> {
            contents(&Corpus { lines, ..corpus(Kind::Access) }).iter().map(|text| text.lines().count()).collect()
        };
        assert_eq!(counts(10), [3, 3, 2, 2]);
        assert_eq!(counts(0), [0, 0, 0, 0]);
    }

    #[test]
    fn app_lines_are_json_with_21_fields_in_rough_time_order() {
        let text = contents(&Corpus { lines: 100_000, ..corpus(Kind::App) }).concat();
        let mut fields = BTreeSet::new();
        let mut times = Vec::new();
        for line in text.lines() {
            let record: Map<String, Value> = serde_json::from_str(line).expect(line);
            times.push(DateTime::parse_from_rfc3339(record["ts"].as_str().unwrap()).unwrap().timestamp());
            for (key, value) in record {
                match value {
                    Value::Object(nested) => fields.extend(nested.keys().map(|inner| format!("{key}_{inner}"))),
                    _ => fields.extend([key]),
                }
            }
        }
        assert_eq!(fields.len(), 21, "{fields:?}");
        assert!(times.iter().all(|time| (START..END).contains(time)));
        assert!(!times.is_sorted());
        assert!(times.windows(2).all(|pair| pair[0] - pair[1] < 60));
        assert!(text.contains("\\\"") && text.contains("\\u00") && !text.is_ascii());
    }

    #[test]
    fn access_lines_are_in_the_combined_format() {
        let text = contents(&corpus(Kind::Access)).concat();
        for line in text.lines() {
            let [head, request, result, _referer, " ", _agent, ""] = line.split('"').collect::<Vec<_>>()[..] else {
                panic!("{line}");
            };
            let (client, time) = head.split_once(" [").expect(line);
            client.split(' ').next().unwrap().parse::<std::net::IpAddr>().expect(line);
            let time = DateTime::parse_from_str(time, "%d/%b/%Y:%H:%M:%S %z] ").expect(line);
            assert!((START..END).contains(&time.timestamp()), "{line}");
            let words = [client, request, result.trim()].map(|part| part.split(' ').count());
            assert_eq!(words, [3, 3, 2], "{line}");
        }
        assert!(text.contains(" 304 - "));
    }

    /// The app corpus as an independent parser reads it.
    fn events() -> Vec<Value> {
        contents(&corpus(Kind::App)).concat().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn text<'a>(event: &'a Value, key: &str) -> &'a str {
        event[key].as_str().unwrap()
    }

    fn time(event: &Value) -> DateTime<Utc> {
        text(event, "ts").parse().unwrap()
    }

    #[test]
    fn csv_rows_hold_the_events() {
        let files = contents(&corpus(Kind::Csv));
        let header = csv::header() + "\n";
        let rows: String = files.iter().map(|file| file.strip_prefix(&header).unwrap()).collect();
        let mut rest = rows.as_str();
        for event in events() {
            let cells: Vec<_> = rest.splitn(21, ',').collect();
            for (name, cell) in header.split(',').zip(&cells[..20]) {
                let expected = name.strip_prefix("db_").map_or(&event[name], |key| &event["db"][key]);
                let value = serde_json::from_str(cell).unwrap_or(Value::from((!cell.is_empty()).then_some(*cell)));
                assert_eq!(&value, expected, "{name}");
            }
            let message = text(&event, "message");
            let cell = match message.contains([',', '"', '\n']) {
                true => format!("\"{}\"\n", message.replace('"', "\"\"")),
                false => format!("{message}\n"),
            };
            rest = cells[20].strip_prefix(&cell).expect(message);
        }
        assert_eq!(rest, "");
    }

    #[test]
    fn logfmt_lines_hold_the_events() {
        let lines = contents(&corpus(Kind::Logfmt)).concat();
        assert_eq!(lines.lines().count(), 10_001);
        for (line, event) in lines.lines().zip(events()) {
            let (pairs, message) = line.split_once(" msg=").expect(line);
            assert_eq!(message, event["message"].to_string());
            for pair in pairs.split(' ') {
                let (key, value) = pair.split_once('=').expect(line);
                let expected = key.strip_prefix("db_").map_or(&event[key], |key| &event["db"][key]);
                assert_eq!(value.contains('='), value.starts_with('"'), "{line}");
                assert_eq!(&serde_json::from_str(value).unwrap_or(Value::from(value)), expected, "{line}");
            }
        }
        assert!(lines.contains(" path=\"") && lines.contains("\\n\\t"));
    }

    #[test]
    fn syslog_lines_hold_the_messages_and_files_are_as_old_as_their_last() {
        let folder = tempfile::tempdir().unwrap();
        let mut events = events().into_iter();
        let mut has_pid = BTreeSet::new();
        for path in corpus(Kind::Syslog).write(folder.path()).unwrap() {
            let mut last = None;
            for (line, event) in fs::read_to_string(&path).unwrap().lines().zip(&mut events) {
                let head = format!("{} {} ", time(&event).format("%b %e %T"), text(&event, "host"));
                let (tag, message) = line.strip_prefix(&head).and_then(|rest| rest.split_once(": ")).expect(line);
                assert_eq!(message, text(&event, "message").replace('\n', "#012").replace('\t', "#011"));
                has_pid.insert(tag.ends_with(']'));
                last = Some(time(&event).into());
            }
            assert_eq!(fs::metadata(path).unwrap().modified().ok(), last);
        }
        assert_eq!((events.len(), has_pid.len()), (0, 2));
    }

    #[test]
    fn cri_records_end_with_a_full_line_and_each_file_is_a_pod() {
        let folder = tempfile::tempdir().unwrap();
        let mut tags = String::new();
        for path in (Corpus { lines: 50_000, files: 30, ..corpus(Kind::Cri) }).write(folder.path()).unwrap() {
            let names: Vec<_> = path.strip_prefix(&folder).unwrap().iter().map(|name| name.to_str().unwrap()).collect();
            assert_eq!((names[0].split('_').count(), &names[2..]), (3, &["0.log"][..]));
            for line in fs::read_to_string(&path).unwrap().lines() {
                let [time, "stdout" | "stderr", tag, payload] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
                    panic!("{line}");
                };
                assert!(time.len() == 30 && DateTime::parse_from_rfc3339(time).is_ok(), "{line}");
                assert!(tag == "F" || (tag, payload.len()) == ("P", 16_384), "{line}");
                tags += tag;
            }
            assert!(tags.ends_with('F'));
        }
        assert_eq!(tags.matches('F').count(), 50_000);
        assert!(tags.contains("FPF") && tags.contains("PPF"));
    }

    #[test]
    fn only_errors_continue_over_several_lines() {
        let log = format!("\n{}", contents(&corpus(Kind::Multiline)).concat());
        let records: Vec<_> = log.trim_end().split("\n2026-").skip(1).collect();
        assert_eq!(records.len(), 10_001);
        for (record, event) in records.iter().zip(events()) {
            let level = text(&event, "level");
            assert!(record.starts_with(&format!("{} {level:5} [", time(&event).format("%m-%d %T,%3f"))), "{record}");
            let trace = record.split_once(&format!(" - {}", text(&event, "message"))).expect(record).1;
            assert!(trace.is_empty() || level == "ERROR", "{record}");
        }
        assert!(log.contains("\nCaused by: "));
    }

    #[test]
    fn impossible_corpora_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        let good = corpus(Kind::App);
        for bad in [
            Corpus { files: 0, ..good.clone() },
            Corpus { days: 0, ..good.clone() },
            Corpus { days: u32::MAX, ..good.clone() },
            Corpus { start_epoch_seconds: i64::MAX, ..good.clone() },
        ] {
            assert_eq!(bad.write(folder.path()).unwrap_err().kind(), io::ErrorKind::InvalidInput);
        }
    }
}
