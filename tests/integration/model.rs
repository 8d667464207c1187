//! Random appends, rotations, loads, undos, deletes, compactions and crashes, against a model of the table.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::home::{Home, gzip};

const SEEDS: u64 = 6;
const STEPS: usize = 45;

struct Model {
    home: Home,
    rng: Rng,
    is_json: bool,
    /// The records that are whole in some file.
    written: u64,
    /// The rest of a line that is half written.
    unwritten: String,
    rotations: usize,
    /// The load that took each record. A deleted record keeps its entry.
    taken: BTreeMap<u64, u64>,
    deleted: BTreeSet<u64>,
    /// How long a load takes, so that a kill can fall anywhere in one.
    load_time: Duration,
}

impl Model {
    fn append(&mut self, may_stop_midway: bool) {
        let mut text = std::mem::take(&mut self.unwritten);
        self.written += u64::from(!text.is_empty());
        for left in (0..self.rng.u32(1..25)).rev() {
            let (n, day) = (self.written, self.rng.u8(1..4));
            let line = match self.is_json {
                true => format!("{{\"ts\":\"2026-03-0{day}T10:00:00Z\",\"n\":{n}}}\n"),
                false => format!("n={n} ts=\"2026-03-0{day}T10:00:00Z\"\n"),
            };
            // Cut inside a string, so that the half is no record.
            let cut =
                if left == 0 && may_stop_midway && self.rng.bool() { line.find("T10").unwrap() } else { line.len() };
            text += &line[..cut];
            self.unwritten = line[cut..].to_owned();
            self.written += u64::from(self.unwritten.is_empty());
        }
        self.home.append("d/app.log", text);
    }

    fn rotate(&mut self) {
        self.append(false);
        self.rotations += 1;
        let (name, content) = (format!("d/app.log.{}", self.rotations), fs::read(self.home.path("d/app.log")).unwrap());
        match self.rng.u8(..3) {
            0 => self.home.rename("d/app.log", &name),
            1 => drop(self.home.write(&name, content)),
            _ => drop(self.home.write(&format!("{name}.gz"), gzip(content))),
        }
        self.home.write("d/app.log", "");
    }

    fn compress(&mut self) {
        let name = format!("d/app.log.{}", self.rng.usize(..=self.rotations));
        if let Ok(content) = fs::read(self.home.path(&name)) {
            self.home.write(&format!("{name}.gz"), gzip(content));
            fs::remove_file(self.home.path(&name)).unwrap();
        }
    }

    fn last_load(&self) -> Option<u64> {
        self.home.sql("SELECT max(load_id) FROM system.loads WHERE state = 'succeeded'").parse().ok()
    }

    /// A load that is killed has published everything or nothing.
    fn load(&mut self, kill: bool) {
        let (before, started) = (self.last_load(), Instant::now());
        if kill {
            let mut loader = self.home.loader("t", &["d"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(self.load_time.mul_f64(self.rng.f64() * 1.1));
            loader.kill().and_then(|()| loader.wait()).unwrap();
        } else {
            self.home.ingest("t", &["d"]);
            self.load_time = started.elapsed();
        }
        if let Some(load) = self.last_load().filter(|load| Some(*load) != before) {
            (0..self.written).for_each(|n| _ = self.taken.entry(n).or_insert(load));
        }
    }

    fn undo(&mut self) {
        if let Some(load) = self.rng.choice(self.taken.values().copied()) {
            self.home.sql(&format!("UNDO LOAD {load}"));
            self.taken.retain(|_, taker| *taker != load);
            self.deleted.retain(|n| self.taken.contains_key(n));
        }
    }

    fn delete(&mut self) {
        let remainder = self.rng.u64(..7);
        self.home.sql(&format!("DELETE FROM t WHERE n % 7 = {remainder}"));
        self.deleted.extend(self.taken.keys().filter(|n| *n % 7 == remainder));
    }

    fn expected(&self) -> String {
        self.taken
            .iter()
            .filter(|(n, _)| !self.deleted.contains(n))
            .map(|(n, load)| format!("{n},{load}"))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

#[test]
fn the_table_always_equals_the_model() {
    for seed in 0..SEEDS {
        let (taken, deleted, unwritten, load_time) = Default::default();
        let mut model = Model {
            home: Home::new(),
            rng: Rng::with_seed(seed),
            is_json: seed % 2 == 0,
            written: 0,
            unwritten,
            rotations: 0,
            taken,
            deleted,
            load_time,
        };
        model.home.write("d/app.log", "");
        model.append(false);
        model.load(false);
        for step in 0..STEPS {
            let action = model.rng.u8(..14);
            match action {
                0..3 => model.append(true),
                3 => model.rotate(),
                4 => model.compress(),
                5..8 => model.load(false),
                8..10 => model.load(true),
                10..12 => model.undo(),
                12 => model.delete(),
                _ => drop(model.home.sql("OPTIMIZE TABLE t; VACUUM t RETAIN 0 HOURS")),
            }
            if action > 4 {
                assert_eq!(
                    model.home.sql("SELECT n, _load FROM t ORDER BY n"),
                    model.expected(),
                    "seed {seed}, step {step}, action {action}"
                );
            }
        }
        model.append(false);
        model.load(false);
        assert_eq!(model.home.sql("SELECT n, _load FROM t ORDER BY n"), model.expected(), "seed {seed}");
        assert_eq!(model.home.sql("SELECT count(*) FROM system.rejects"), "0", "seed {seed}");
        assert!(!model.home.sql("VALIDATE TABLE t").contains("not compared"), "seed {seed}");
    }
}
