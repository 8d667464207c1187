//! A pipeline's statements: what they read and write, and running them in one transaction.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};

use datafusion::sql::sqlparser::ast::{self, Visit, Visitor};
use logmill_catalog::{Key, Options, Privilege, TableName};
use logmill_pipeline::{Choice, Template, Zone};

use crate::access::Need;
use crate::bind::{Binder, Parameters};
use crate::session::{Caller, Purpose, perform};
use crate::statement::{Control, Copy, Define, Found, Kind, Name, Target, Write, folded, with_interval};
use crate::{Error, ErrorKind, Notice, Reply, Result, Statement, builtin, run, write};

const MAX_BYTES: usize = 256 << 10;

pub fn parse(body: &str, zone: Zone, interval: &Range<i64>) -> Result<Vec<Statement>> {
    if body.len() > MAX_BYTES {
        return Err(Error::new(ErrorKind::Limit, "a pipeline's body can have at most 256 KiB"));
    }
    crate::parse(&with_interval(body, &zone.show(interval.start), &zone.show(interval.end))?)
}

/// What a body does, as far as its text tells.
#[derive(Default)]
pub struct Effects {
    /// What its rows are computed from. What only an assertion reads is not.
    pub reads: BTreeSet<TableName>,
    pub writes: BTreeSet<TableName>,
    /// The names that it copies from.
    pub inputs: BTreeSet<String>,
    /// It does something to rows that running it again would do twice.
    pub computes: bool,
}

/// The relations that a query names.
#[derive(Default)]
struct Relations {
    named: Vec<Name>,
    of_with: BTreeSet<String>,
}

impl Visitor for Relations {
    type Break = ();

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        self.of_with.extend(query.with.iter().flat_map(|with| &with.cte_tables).map(|cte| folded(&cte.alias.name)));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &ast::TableFactor) -> ControlFlow<()> {
        if let ast::TableFactor::Table { name, args: None, .. } = factor {
            self.named.extend(Name::of(name));
        }
        ControlFlow::Continue(())
    }
}

/// The table that a name means, or will once it has been made.
pub fn table_named(caller: &Caller, name: &Name) -> Result<TableName> {
    let schema = || {
        name.schema
            .as_ref()
            .map(|schema| caller.rights.schema_named(schema))
            .or(caller.search_path().into_iter().next())
    };
    let future = || TableName { schema: schema().unwrap_or_default(), name: name.name.clone() };
    Ok(caller.find(name)?.unwrap_or_else(future))
}

impl Effects {
    /// Refuses a statement that cannot be part of a run, or that the caller may not run.
    pub fn of(caller: &Caller, statements: &[Statement]) -> Result<Effects> {
        let (mut effects, mut relations) = (Effects::default(), Relations::default());
        for statement in statements {
            let insert = Need::Privilege(Privilege::Insert);
            let written: Vec<(&Name, Need)> = match &statement.kind {
                Kind::Write(Write::Copy(copy)) if !copy.dry_run => {
                    logmill_ingest::LoadOptions::parse(&copy.options)?;
                    effects.inputs.extend(copy.inputs.iter().cloned());
                    effects.write(caller, &copy.table, insert)?;
                    continue;
                }
                Kind::Write(Write::Insert(own)) => (own.query.visit(&mut relations), vec![(&own.table, insert)]).1,
                Kind::Define(Define::CreateTableAs { table, query, .. }) => {
                    (query.visit(&mut relations), vec![(table, insert)]).1
                }
                Kind::Write(Write::Delete(own)) => {
                    (own.condition.visit(&mut relations), vec![(&own.table, Need::Privilege(Privilege::Delete))]).1
                }
                Kind::Write(Write::LoadData(own)) => vec![(&own.table, insert)],
                Kind::Write(Write::Truncate(all)) => {
                    all.iter().map(|(table, _)| (table, Need::Privilege(Privilege::Truncate))).collect()
                }
                Kind::Write(Write::Partitions { table, .. }) => vec![(table, Need::Owner)],
                Kind::Define(Define::Drop { noun: "TABLE", objects, .. }) => objects
                    .iter()
                    .filter_map(|own| if let Target::Relation(name) = own { Some((name, Need::Owner)) } else { None })
                    .collect(),
                Kind::Control(Control::Set { values, .. })
                    if values.iter().all(|(name, _)| name != "search_path" && name != "role") =>
                {
                    continue;
                }
                Kind::Query(_)
                | Kind::Assert(_)
                | Kind::Validate { .. }
                | Kind::Write(Write::Optimize { .. } | Write::Columns { .. })
                | Kind::Define(Define::CreateTable { .. } | Define::SetProperties { .. }) => continue,
                _ => {
                    let opening: Vec<_> = statement.text.split_whitespace().take(3).collect();
                    let message = format!(
                        "a run is one transaction that changes tables, so its body cannot hold {}",
                        opening.join(" ")
                    );
                    return Err(Error::new(ErrorKind::Unsupported, message));
                }
            };
            effects.computes = true;
            written.into_iter().try_for_each(|(table, need)| effects.write(caller, table, need))?;
        }
        for name in &relations.named {
            if name.schema.is_some() || !relations.of_with.contains(&name.name) || caller.find(name)?.is_some() {
                effects.read(caller, table_named(caller, name)?, &mut BTreeSet::new());
            }
        }
        effects.reads.retain(|table| !effects.writes.contains(table));
        Ok(effects)
    }

    /// Those who wait for a table wait for its pipelines, so only a role that may write it can declare one.
    fn write(&mut self, caller: &Caller, name: &Name, need: Need) -> Result<()> {
        let table = if caller.find(name)?.is_some() { caller.resolve(name, need)? } else { caller.place(name)? };
        self.writes.insert(table);
        Ok(())
    }

    /// A view stands for its tables.
    fn read(&mut self, caller: &Caller, name: TableName, seen: &mut BTreeSet<TableName>) {
        let directory = &caller.rights.directory;
        match directory.get(&Key::Relation(name.clone())).and_then(|object| object.view.as_ref()) {
            _ if builtin::is_schema(&name.schema) || !seen.insert(name.clone()) => {}
            Some(view) => {
                for (key, _) in view.reads.keys().filter_map(|oid| directory.find(*oid)) {
                    if let Key::Relation(inner) = key {
                        self.read(caller, inner.clone(), seen);
                    }
                }
            }
            None => _ = self.reads.insert(name),
        }
    }
}

/// What a statement's `COPY INTO … FROM name` loads: the files of each source, with its options.
pub type Inputs<'a> = &'a dyn Fn(&[String]) -> Result<Vec<Found>>;

pub fn found(caller: &Caller, chosen: &[Choice], names: &[String]) -> Result<Vec<Found>> {
    let mut files = BTreeMap::<&str, BTreeSet<&String>>::new();
    for choice in chosen {
        let is_named = choice.aliases.iter().any(|alias| names.contains(alias));
        for instance in choice.instances.iter().filter(|instance| is_named || names.contains(&instance.source)) {
            files.entry(&instance.source).or_default().extend(instance.files().iter().map(|file| &file.path));
        }
    }
    // Sources that are read in the same way are one load, which the table's assertions then see whole.
    let mut loads = BTreeMap::<Options, Vec<String>>::new();
    for (name, files) in files.into_iter().filter(|(_, files)| !files.is_empty()) {
        let source =
            caller.rights.directory.source(name).ok_or_else(|| Error::missing(&Key::Source(name.to_owned())))?;
        let mut options = source.options.clone();
        options.extend(
            Template::parse(&source.template, source.every)?.path_fields().map(|own| ("path_fields".to_owned(), own)),
        );
        loads.entry(options).or_default().extend(files.into_iter().cloned());
    }
    Ok(loads.into_iter().map(|(options, files)| Found { files, options, is_given: false }).collect())
}

/// Leaves what the statements change in the caller's transaction. Returns their tags and their warnings.
pub fn execute(caller: &Caller, statements: Vec<Statement>, inputs: Inputs) -> Result<(Vec<String>, Vec<String>)> {
    let (mut tags, mut warnings) = (Vec::new(), Vec::new());
    for Statement { kind, .. } in statements {
        let kinds = match kind {
            Kind::Write(Write::Copy(copy)) if !copy.inputs.is_empty() => {
                let of =
                    |found| Kind::Write(Write::Copy(Copy { inputs: Vec::new(), found: Some(found), ..copy.clone() }));
                let mut found = inputs(&copy.inputs)?;
                // With no files it still makes its table, as a load of an empty folder does.
                if found.is_empty() && caller.next()?.find(&copy.table)?.is_none() {
                    found.push(Found::default());
                }
                found.into_iter().map(of).collect()
            }
            Kind::Validate { .. } if caller.backend.purpose == Purpose::Trial => {
                warnings.push("VALIDATE was left out, as a test stores no files".to_owned());
                Vec::new()
            }
            other => vec![other],
        };
        for kind in kinds {
            caller.progress.check()?;
            write::flush(caller)?;
            let caller = &caller.next()?;
            match kind {
                Kind::Query(query) => {
                    let result = Binder::new(caller, Parameters::none()).result(&query)?;
                    run::each_batch(caller, &result.plan, result.reads_logs, |_| Ok(()))?;
                }
                Kind::Control(Control::Set { values, .. }) => {
                    values.iter().try_for_each(|(name, value)| caller.set(name, value.as_deref(), true))?
                }
                kind => {
                    let outcome = perform(caller, kind, Parameters::none())?;
                    warnings.extend(
                        outcome.notices.into_iter().filter(|each| each.warning).map(|Notice { message, .. }| message),
                    );
                    tags.extend(if let Reply::Done { tag } = outcome.result { Some(tag) } else { None });
                }
            }
        }
    }
    write::flush(caller).map(|()| (tags, warnings))
}
