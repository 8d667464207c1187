//! Seeded sample logs for `logmill demo` and the benchmarks.
//!
//! [`Corpus::write`] takes each line's time from `clock`, has `app` or `access` compose the line from `random`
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

use crate::clock::Clock;
use crate::line::Line;

/// The format of a corpus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// JSON lines from a shop's services: 21 fields over five record types.
    App,
    /// A web server's access log in the combined format.
    Access,
}

/// A set of log files. Equal values give equal bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Corpus {
    pub kind: Kind,
    /// Lines in all files together.
    pub lines: u64,
    /// Decides only where the stream is cut: the files, joined in order, are the same for any count.
    pub files: u32,
    /// Every line's time lies within this many days from the start.
    pub days: u32,
    pub start_epoch_seconds: i64,
    pub seed: u64,
}

impl Corpus {
    /// Creates `folder` if it is missing and replaces files of the same names. Returns the paths, oldest first.
    pub fn write(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        if self.files == 0 {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a corpus needs at least one file"));
        }
        let clock = Clock::new(self.start_epoch_seconds, self.days, self.lines, self.seed)?;
        match self.kind {
            Kind::App => {
                let mut log = app::Log::new(self.seed);
                self.write_files(folder, "app", clock, |epoch_ms, line| log.compose(epoch_ms, line))
            }
            Kind::Access => {
                let mut log = access::Log::new(self.seed);
                self.write_files(folder, "access", clock, |epoch_ms, line| log.compose(epoch_ms, line))
            }
        }
    }

    fn write_files(
        &self,
        folder: &Path,
        stem: &str,
        mut clock: Clock,
        mut compose: impl FnMut(i64, &mut Line),
    ) -> io::Result<Vec<PathBuf>> {
        fs::create_dir_all(folder)?;
        let files = u64::from(self.files);
        let digits = files.ilog10() as usize + 1;
        let mut line = Line::default();
        let mut paths = Vec::new();
        for index in 0..files {
            let path = folder.join(format!("{stem}-{:0digits$}.log", index + 1));
            let mut file = BufWriter::with_capacity(1 << 20, File::create(&path)?);
            for _ in 0..self.lines / files + u64::from(index < self.lines % files) {
                line.clear();
                compose(clock.next_epoch_ms(), &mut line);
                file.write_all(line.text("\n").as_bytes())?;
            }
            file.flush()?;
            paths.push(path);
        }
        Ok(paths)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use chrono::DateTime;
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
        for kind in [Kind::App, Kind::Access] {
            let text = contents(&corpus(kind)).concat();
            assert!(text == contents(&Corpus { files: 1, ..corpus(kind) }).concat());
            assert!(text != contents(&Corpus { seed: 2, ..corpus(kind) }).concat());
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
