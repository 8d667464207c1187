//! What the rules may ask about files and tables, answered with the rights of a pipeline's owner.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use logmill_catalog::runs::{Run, RunInput};
use logmill_catalog::{Directory, Key, Oid, Privilege, Result, Snapshot, TableName};
use logmill_ingest::{Lookout, Stored, Watch};
use logmill_pipeline::{File, Files, Tables};

use crate::access::Rights;
use crate::{Engine, locked};

/// An object store charges for each request, so runs that wait ask it no more often than this.
pub const REMOTE_POLL: Duration = Duration::from_secs(5);
const MAX_REMEMBERED: usize = 50_000;

/// Whether any of a pipeline's sources is in an object store.
pub fn is_remote(directory: &Directory, pipeline: Oid) -> bool {
    let mut sources = directory.pipeline(pipeline).into_iter().flat_map(|(.., pipeline)| pipeline.sources());
    sources.any(|name| directory.source(name).is_some_and(|own| logmill_storage::is_url(&own.template)))
}

/// The latest answers of object stores.
#[derive(Default)]
pub struct Memory {
    children: Answers<Vec<String>>,
    files: Answers<Option<Vec<File>>>,
    exists: Answers<bool>,
}

type Answers<T> = Mutex<HashMap<String, (Instant, Result<T>)>>;

pub struct World<'a> {
    engine: &'a Engine,
    pub owner: Rights,
    lookout: RefCell<Lookout>,
    /// Whether an answer of an object store may be a few seconds old.
    is_thrifty: bool,
    /// The questions that were for an object store.
    pub remote_questions: Cell<u32>,
}

impl<'a> World<'a> {
    pub fn new(engine: &'a Engine, directory: &Arc<Directory>, owner: Oid) -> World<'a> {
        let owner = Rights::of(directory.clone(), owner);
        let lookout = Lookout::new(owner.reach(engine, Privilege::Read)).into();
        World { engine, owner, lookout, is_thrifty: false, remote_questions: Cell::new(0) }
    }

    pub fn thrifty(self) -> World<'a> {
        World { is_thrifty: true, ..self }
    }

    pub fn watches(&self) -> BTreeSet<Watch> {
        self.lookout.borrow().watches.clone()
    }

    fn ask<T: Clone>(
        &self,
        answers: &Answers<T>,
        path: &str,
        ask: impl FnOnce(&mut Lookout) -> Result<T>,
    ) -> Result<T> {
        let mut lookout = self.lookout.borrow_mut();
        if !logmill_storage::is_url(path) {
            return ask(&mut lookout);
        }
        lookout.reach().check_named(path)?;
        self.remote_questions.update(|count| count + 1);
        let known = locked(answers).get(path).filter(|(at, _)| self.is_thrifty && at.elapsed() < REMOTE_POLL).cloned();
        if let Some((_, answer)) = known {
            return answer;
        }
        let (asked, answer) = (Instant::now(), ask(&mut lookout));
        let mut answers = locked(answers);
        if answers.len() >= MAX_REMEMBERED.min(answers.capacity()) {
            answers.retain(|_, (at, _)| at.elapsed() < REMOTE_POLL);
        }
        answers.insert(path.to_owned(), (asked, answer.clone()));
        answer
    }

    fn table(&self, name: &TableName) -> Result<Option<Arc<Snapshot>>> {
        let key = Key::Relation(name.clone());
        self.owner.directory.get(&key).map(|_| self.owner.require(&key, Privilege::Select)).transpose()?;
        self.engine.catalog().read(|reader| reader.table(name))
    }
}

impl Files for World<'_> {
    fn children(&self, folder: &str) -> Result<Vec<String>> {
        self.ask(&self.engine.0.pipelines.remote.children, folder, |lookout| lookout.children(folder))
    }

    fn files(&self, path: &str) -> Result<Option<Vec<File>>> {
        self.ask(&self.engine.0.pipelines.remote.files, path, |lookout| {
            let file = |(path, input): (String, logmill_ingest::external::Input)| {
                // On disk a load's own stamp also changes with a file's owner or mode.
                let stamp =
                    if input.is_remote() { input.stamp } else { format!("{}:{}", input.len, input.modified_micros) };
                File { path, bytes: input.len, modified: input.modified_micros, stamp }
            };
            Ok(lookout.files(path)?.map(|found| found.into_iter().map(file).collect()))
        })
    }

    fn exists(&self, path: &str) -> Result<bool> {
        self.ask(&self.engine.0.pipelines.remote.exists, path, |lookout| lookout.exists(path))
    }
}

impl Tables for World<'_> {
    fn runs(&self, pipeline: Oid, time: Range<i64>) -> Result<Vec<Run>> {
        self.engine.catalog().read(|reader| reader.runs(pipeline, time))
    }

    fn runs_before(&self, pipeline: Oid, time: i64, limit: usize) -> Result<Vec<Run>> {
        self.engine.catalog().read(|reader| reader.runs_before(pipeline, time, limit))
    }

    fn inputs(&self, run: &Run) -> Result<Vec<RunInput>> {
        self.engine.catalog().read(|reader| reader.run_inputs(run))
    }

    fn inputs_from(&self, pipeline: Oid, source: &str) -> Result<Vec<RunInput>> {
        self.engine.catalog().read(|reader| reader.inputs_from(pipeline, source))
    }

    fn has_rows(&self, table: &TableName, time: Range<i64>) -> Result<bool> {
        let warehouse = self.engine.catalog().warehouse();
        self.table(table)?.map_or(Ok(false), |snapshot| Stored { snapshot: &snapshot, warehouse }.has_rows(time))
    }

    /// The rows of a table with no time column count as being of its last change.
    fn extent(&self, table: &TableName) -> Result<Option<Range<i64>>> {
        let Some(table) = self.table(table)?.filter(|table| !table.files.is_empty()) else { return Ok(None) };
        if table.table.columns.time.is_none() {
            return self
                .engine
                .catalog()
                .read(|reader| reader.commit_time(table.commit))
                .map(|time| Some(time..time + 1));
        }
        Ok(logmill_ingest::extent_of(&table.table.columns, table.files.iter()))
    }
}
