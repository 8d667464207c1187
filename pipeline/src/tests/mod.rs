//! The rules, against a made-up world and a clock that is only a number.

mod alerts;
mod calendar;
mod inputs;
mod states;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use logmill_catalog::pipeline::{
    Cadence, Input, Leaf, Logic, Need, Pipeline, Readiness, Schedule, Source, Span, Window,
};
use logmill_catalog::runs::{Run, RunInput};
use logmill_catalog::{Directory, Draft, Key, Object, Oid, Result, TableName};

use crate::{File, Files, Moment, Tables};

const HOUR: i64 = Span::HOUR;
const DAY: Span = Span { months: 0, days: 1, micros: 0 };
const PIPELINE: Oid = Oid(100);

fn at(text: &str) -> i64 {
    chrono::DateTime::parse_from_str(text, "%Y-%m-%d %H:%M%#z").unwrap().timestamp_micros()
}

fn start() -> i64 {
    at("2026-03-01 00:00+00")
}

fn hours(count: i64) -> Span {
    Span::of_micros(count * HOUR)
}

#[derive(Default)]
struct World {
    /// Each with its modification time.
    files: BTreeMap<String, i64>,
    runs: Vec<Run>,
    inputs: Vec<RunInput>,
    /// The times of every table's rows.
    rows: Vec<i64>,
}

impl World {
    /// `e0 w2` is a complete hour 0 of `east` and hour 2 of `west`.
    fn with(instances: &str) -> World {
        let mut world = World::default();
        world.deliver(instances, "log");
        world
    }

    fn deliver(&mut self, instances: &str, name: &str) {
        for (source, hour) in instances.split_whitespace().map(|word| word.split_at(1)) {
            let folder = format!("/{}/2026/03/01/{hour:0>2}", if source == "e" { "east" } else { "west" });
            self.files.extend([name, "_SUCCESS"].map(|name| (format!("{folder}/{name}"), 0)));
        }
    }
}

/// As [`World::with`] writes them.
fn short<'a>(paths: impl IntoIterator<Item = &'a String>) -> String {
    let word = |path: &String| format!("{}{}", &path[1..2], path[17..19].parse::<u32>().unwrap());
    Vec::from_iter(paths.into_iter().map(word).collect::<BTreeSet<_>>()).join(" ")
}

impl Files for World {
    fn children(&self, folder: &str) -> Result<Vec<String>> {
        let names =
            self.files.keys().filter_map(|path| path.strip_prefix(folder)?.strip_prefix('/')?.split('/').next());
        Ok(Vec::from_iter(names.map(str::to_owned).collect::<BTreeSet<_>>()))
    }

    fn files(&self, path: &str) -> Result<Option<Vec<File>>> {
        let under: Vec<_> =
            self.files.iter().filter(|(own, _)| format!("{own}/").starts_with(&format!("{path}/"))).collect();
        let file = |(path, &modified): (&String, &i64)| File {
            path: path.clone(),
            bytes: 1,
            modified,
            stamp: modified.to_string(),
        };
        Ok((!under.is_empty()).then(|| under.into_iter().filter(|(own, _)| !own.contains("/_")).map(file).collect()))
    }

    fn exists(&self, path: &str) -> Result<bool> {
        Ok(self.files.contains_key(path))
    }
}

impl Tables for World {
    fn runs(&self, pipeline: Oid, time: Range<i64>) -> Result<Vec<Run>> {
        Ok(self
            .runs
            .iter()
            .filter(|run| run.pipeline == pipeline && run.end > time.start && run.start < time.end)
            .cloned()
            .collect())
    }

    fn runs_before(&self, pipeline: Oid, time: i64, limit: usize) -> Result<Vec<Run>> {
        Ok(self.runs(pipeline, i64::MIN..time)?.into_iter().rev().take(limit).collect())
    }

    fn inputs(&self, _: &Run) -> Result<Vec<RunInput>> {
        Ok(self.inputs.clone())
    }

    fn inputs_from(&self, _: Oid, source: &str) -> Result<Vec<RunInput>> {
        Ok(self.inputs.iter().filter(|each| each.input == source).cloned().collect())
    }

    fn has_rows(&self, _: &TableName, time: Range<i64>) -> Result<bool> {
        Ok(self.rows.iter().any(|row| time.contains(row)))
    }

    fn extent(&self, _: &TableName) -> Result<Option<Range<i64>>> {
        Ok(self.rows.iter().min().zip(self.rows.iter().max()).map(|(first, last)| *first..last + 1))
    }
}

fn source(template: &str, ready: Readiness) -> Source {
    Source {
        template: template.to_owned(),
        every: Some(hours(1)),
        zone: "UTC".to_owned(),
        ready,
        options: Default::default(),
    }
}

/// `east`, `east,west` for `COMBINE`, or `t` for that table.
fn leaf(names: &str, min: Option<u32>, wait_hours: Option<i64>) -> Need {
    let input = if names == "t" {
        Input::Table(TableName::public("t"))
    } else {
        Input::Sources(names.split(',').map(str::to_owned).collect())
    };
    Need { logic: Logic::Leaf(Leaf { input, window: Window::Interval, min, wait: wait_hours.map(hours) }), alias: None }
}

fn plain(names: &str) -> Need {
    leaf(names, None, None)
}

fn any(parts: [Need; 2]) -> Need {
    Need { logic: Logic::Any(parts.into()), alias: None }
}

fn all(parts: [Need; 2]) -> Need {
    Need { logic: Logic::All(parts.into()), alias: None }
}

/// It runs every three hours.
fn pipeline(need: Option<Need>) -> Pipeline {
    let schedule =
        Schedule { cadence: Cadence::Every(hours(3)), zone: "UTC".to_owned(), starting: Some(start()), until: None };
    let (sla, controls, body, search_path, reads, writes) = Default::default();
    Pipeline {
        schedule,
        need,
        on_late: None,
        late_within: None,
        sla,
        controls,
        body,
        search_path,
        reads,
        writes,
        only_copies: true,
        is_suspended: false,
    }
}

/// The first pipeline is [`PIPELINE`]. The sources are `east` and `west`, unless `east` is given.
fn directory(pipelines: &[Pipeline], east: Option<Source>) -> Arc<Directory> {
    let (mut draft, empty) = (Draft::default(), Directory::default());
    for ((name, given), oid) in [("east", east), ("west", None)].into_iter().zip(1..) {
        let own = given.unwrap_or_else(|| source(&format!("/{name}/{{yyyy}}/{{MM}}/{{dd}}/{{HH}}"), Readiness::Usual));
        draft.set(
            &empty,
            Key::Source(name.to_owned()),
            Some(Object { oid: Oid(oid), source: Some(own.into()), ..Object::default() }),
        );
    }
    for (own, oid) in pipelines.iter().zip(PIPELINE.0..) {
        let object = Object { oid: Oid(oid), pipeline: Some(own.clone().into()), ..Object::default() };
        draft.set(&empty, Key::Pipeline(format!("p{oid}")), Some(object));
    }
    draft.directory(Arc::default())
}

/// So many hours after the first run's start.
fn moment(directory: &Directory, hour: f64) -> Moment<'_> {
    Moment::new(directory, directory.pipeline(PIPELINE).unwrap(), start() + (hour * HOUR as f64) as i64).unwrap()
}

/// Made when it is due.
fn first_run(directory: &Directory) -> Run {
    moment(directory, 3.0).create(start()..start() + 3 * HOUR, Default::default()).run
}
