//! A transaction's changes, which nobody else sees until they are published together.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::{CommitId, DataFile, Directory, Error, ErrorKind, Key, LedgerChange, Object, Options, Result, Snapshot};
use crate::{Files, Partition, Placement, Placements, Stage, Table, TableId, TableName, Update};

/// Everything that one statement changes in one table.
pub struct Change {
    pub table: Table,
    pub added: Vec<DataFile>,
    /// The names of the files that leave the table.
    pub retired: Vec<String>,
    pub ledger: LedgerChange,
    /// In order. `None` forgets a partition.
    pub placements: Vec<(Partition, Option<Placement>)>,
    /// The times of the rows that come or go, for the pipelines that read the table.
    pub touched: Vec<Range<i64>>,
}

impl Change {
    pub fn applied_to(&self, files: &Files) -> Files {
        files.changed(files.named(&self.retired), self.added.iter().cloned())
    }

    fn placed_in(&self, mut placements: Arc<Placements>) -> Arc<Placements> {
        for (partition, placement) in &self.placements {
            let all = Arc::make_mut(&mut placements);
            all.remove(partition);
            all.extend(placement.clone().map(|placement| (partition.clone(), placement)));
        }
        placements
    }
}

impl From<Table> for Change {
    fn from(table: Table) -> Change {
        Change {
            table,
            added: Vec::new(),
            retired: Vec::new(),
            ledger: LedgerChange::default(),
            placements: Vec::new(),
            touched: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Counts {
    pub bytes_read: u64,
    pub records_read: u64,
    pub rows_loaded: u64,
    pub rows_rejected: u64,
    pub rows_filtered: u64,
    pub values_misfit: u64,
}

/// What `system.loads` and `system.assertion_results` keep of a load.
#[derive(Debug, Clone, Default)]
pub struct LoadOutcome {
    pub options: Options,
    pub counts: Counts,
    /// Each assertion's name, and whether it passed.
    pub assertions: Vec<(String, bool)>,
}

pub(crate) struct Edit {
    pub before: Option<Object>,
    pub after: Option<Object>,
}

pub(crate) enum Step {
    Table(Box<TableStep>),
    Drop(TableId),
}

pub(crate) struct TableStep {
    pub id: TableId,
    pub is_new: bool,
    pub sets_columns: bool,
    pub sets_settings: bool,
    pub change: Change,
    pub load: Option<(Arc<Stage>, LoadOutcome)>,
}

type Errand = dyn Fn(&Update) -> Result<()> + Send + Sync;

/// A clone is a savepoint.
#[derive(Clone, Default)]
pub struct Draft {
    pub(crate) steps: Vec<Arc<Step>>,
    pub(crate) objects: BTreeMap<Key, Arc<Edit>>,
    pub(crate) errands: Vec<Arc<Errand>>,
    /// For each stored table that it changes, the commit that it builds on.
    pub(crate) bases: BTreeMap<TableName, CommitId>,
    /// The tables as it leaves them. `None` for one that it drops.
    tables: BTreeMap<TableName, Option<Arc<Snapshot>>>,
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.objects.is_empty() && self.errands.is_empty()
    }

    /// Has the commit do something to runs or the outbox, after its other changes. An error publishes nothing.
    pub fn at_commit(&mut self, errand: impl Fn(&Update) -> Result<()> + Send + Sync + 'static) {
        self.errands.push(Arc::new(errand));
    }

    /// Shows its own statements another state of a table. Such a draft must never be published.
    pub fn pretend(&mut self, table: Snapshot) {
        self.tables.insert(table.table.name.clone(), Some(Arc::new(table)));
    }

    /// `None` if it has not touched the table.
    pub fn table(&self, name: &TableName) -> Option<Option<Arc<Snapshot>>> {
        self.tables.get(name).cloned()
    }

    pub fn touched(&self) -> impl Iterator<Item = &TableName> {
        self.tables.keys()
    }

    /// The stored directory with its edits.
    pub fn directory(&self, mut stored: Arc<Directory>) -> Arc<Directory> {
        self.objects.iter().for_each(|(key, edit)| Arc::make_mut(&mut stored).set(key, edit.after.clone()));
        stored
    }

    /// An object as it has left it, or else as `directory` has it.
    pub fn object<'a>(&'a self, directory: &'a Directory, key: &Key) -> Option<&'a Object> {
        self.objects.get(key).map_or_else(|| directory.get(key), |edit| edit.after.as_ref())
    }

    pub fn stages(&self) -> impl Iterator<Item = &(Arc<Stage>, LoadOutcome)> {
        self.table_steps().filter_map(|step| step.load.as_ref())
    }

    /// Makes, changes or drops an object of `directory`. It publishes only if nobody else changes that object.
    pub fn set(&mut self, directory: &Directory, key: Key, after: Option<Object>) {
        let before = self.objects.get(&key).map_or_else(|| directory.get(&key).cloned(), |edit| edit.before.clone());
        self.objects.insert(key, Arc::new(Edit { before, after }));
    }

    /// `base` is the table as the draft has it so far, and `None` for a new one.
    pub fn change(
        &mut self,
        id: TableId,
        base: Option<&Snapshot>,
        change: Change,
        load: Option<(Arc<Stage>, LoadOutcome)>,
    ) {
        let files = change.applied_to(base.map_or(&Files::default(), |base| &base.files));
        let placements = change.placed_in(base.map(|base| base.placements.clone()).unwrap_or_default());
        let commit = base.map_or(CommitId(0), |base| base.commit);
        let now = Snapshot { id, commit, table: change.table.clone(), files, placements };
        self.touch(&change.table.name, base, Some(now));
        self.steps.push(Arc::new(Step::Table(Box::new(TableStep {
            id,
            is_new: base.is_none(),
            sets_columns: base.is_none_or(|base| base.table.columns != change.table.columns),
            sets_settings: base.is_none_or(|base| base.table.settings != change.table.settings),
            change,
            load,
        }))));
    }

    /// Drops the table with its ledger and rejects, and retires its files.
    pub fn drop_table(&mut self, base: &Snapshot) {
        self.touch(&base.table.name, Some(base), None);
        self.steps.push(Arc::new(Step::Drop(base.id)));
    }

    /// Moves its changes to a table on top of those that others have published since. That is right only for changes
    /// that add and remove rows and do nothing else. Returns the files of its new rows, unless nobody came in between.
    pub fn rebase(&mut self, name: &TableName, latest: Option<&Snapshot>) -> Result<Option<Vec<DataFile>>> {
        if self.bases.get(name).is_none_or(|base| latest.is_some_and(|latest| latest.commit == *base)) {
            return Ok(None);
        }
        let (Some(latest), Some(Some(own))) = (latest, self.tables.get(name)) else { return Err(changed(name)) };
        let (mut files, mut placements, mut added) = (latest.files.clone(), latest.placements.clone(), Vec::new());
        for TableStep { change, sets_columns, sets_settings, .. } in self.table_steps().filter(|step| step.id == own.id)
        {
            let (columns, retired) = (&latest.table.columns, files.named(&change.retired).len());
            let same = |column: &crate::Column| {
                columns.get(column.id).is_some_and(|now| (&now.name, now.kind) == (&column.name, column.kind))
            };
            (files, placements) = (change.applied_to(&files), change.placed_in(placements));
            let fits = change.table.columns.time == columns.time && change.table.columns.list.iter().all(same);
            if !fits || *sets_columns || *sets_settings || own.id != latest.id || retired != change.retired.len() {
                return Err(changed(name));
            }
            added.extend(change.added.iter().filter(|_| change.retired.is_empty()).cloned());
        }
        self.bases.insert(name.clone(), latest.commit);
        let now = Snapshot { id: latest.id, commit: latest.commit, table: latest.table.clone(), files, placements };
        self.tables.insert(name.clone(), Some(Arc::new(now)));
        Ok(Some(added))
    }

    fn table_steps(&self) -> impl Iterator<Item = &TableStep> {
        self.steps.iter().filter_map(|step| if let Step::Table(step) = &**step { Some(&**step) } else { None })
    }

    fn touch(&mut self, name: &TableName, base: Option<&Snapshot>, now: Option<Snapshot>) {
        if let (None, Some(base)) = (self.tables.insert(name.clone(), now.map(Arc::new)), base) {
            self.bases.insert(name.clone(), base.commit);
        }
    }
}

pub fn changed(table: &TableName) -> Error {
    Error::new(ErrorKind::Conflict, format!("another transaction has changed table {table}: run this one again"))
}
