//! The statements that declare, suspend and drop sources, channels and pipelines.

use std::collections::BTreeSet;

use logmill_catalog::pipeline::{Channel, Event, Input, Logic, Need, OnLate, Pipeline, Schedule, Source, Span};
use logmill_catalog::{Context, Key, Object, Oid, Privilege, TableName};
use logmill_ingest::LoadOptions;
use logmill_pipeline::{Moment, Template, Zone, alert, declare, graph};

use super::body::{self, Effects};
use super::world::World;
use super::{bundle, parse_time, send};
use crate::bind::{Binder, Parameters};
use crate::define::{exists, skipped};
use crate::session::Caller;
use crate::statement::{Define, Kind, Name, PipelineClauses, Scope, Target, parse_expression};
use crate::{Error, ErrorKind, Notice, Outcome, Result, Statement, Type, access, write};

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidOption, message)
}

/// The object that is replaced, or else a new one.
fn object(caller: &Caller, key: &Key, replace: bool) -> Result<Object> {
    match caller.rights.directory.get(key) {
        None => caller.new_object(),
        Some(_) if replace => caller.rights.require_owner(key).cloned(),
        Some(_) => Err(exists(key)),
    }
}

fn wake_at_commit(caller: &Caller, pipelines: Vec<Oid>) {
    caller.transaction().draft.at_commit(move |update| pipelines.iter().try_for_each(|oid| update.wake(*oid)));
}

pub fn source(caller: &Caller, name: String, replace: bool, mut source: Source) -> Result<Outcome> {
    let key = Key::Source(name.clone());
    let object = object(caller, &key, replace)?;
    source.template = match crate::define::plain_path(&source.template) {
        url if logmill_storage::is_url(url) => {
            logmill_storage::normal_url(url).map_err(|cause| invalid(cause.to_string()))?
        }
        path => std::path::absolute(path).cannot("find", path)?.to_string_lossy().into_owned(),
    };
    let warning = declare::source(&mut source)?;
    let root = Template::parse(&source.template, source.every)?.root();
    if root.ends_with(":/") || source.template.split('/').any(|part| part == "..") {
        return Err(invalid("a source's location can have no .. in it, and no placeholder in its bucket".to_owned()));
    }
    caller.reach(Privilege::Read).check_named(&root)?;
    LoadOptions::parse(&source.options)?;
    caller.put(&key, Some(Object { source: Some(Box::new(source)), ..object }));

    let (directory, mut users) = (&caller.refreshed()?.rights.directory, Vec::new());
    for user in
        directory.pipelines().take_while(|_| replace).filter(|(.., pipeline)| pipeline.sources().contains(&name))
    {
        let checked = Moment::new(directory, user, caller.engine.now())?.check(&World::new(
            &caller.engine,
            directory,
            user.1.owner,
        ));
        checked
            .map_err(|error| Error::new(error.kind, format!("pipeline {} would no longer work: {error}", user.0)))?;
        users.push(user.1.oid);
    }
    wake_at_commit(caller, users);
    Ok(Outcome::done("CREATE SOURCE").with(warning.map(Notice::warning)))
}

/// A channel makes the server send mail, or requests to any address that it can reach.
pub fn channel(caller: &Caller, name: String, replace: bool, channel: Channel) -> Result<Outcome> {
    let role = caller.rights.directory.find(caller.rights.role).and_then(|(_, object)| object.role.as_ref());
    if !role.is_some_and(|role| role.superuser || role.creates_channels) {
        return Err(Error::new(
            ErrorKind::Denied,
            "permission denied to create a channel: the role needs CREATECHANNEL",
        ));
    }
    let key = Key::Channel(name);
    let mut object = object(caller, &key, replace)?;
    alert::check(&channel)?;
    let warning = send::check(&caller.engine, &channel)?;
    if object.channel.replace(Box::new(channel)).is_none() {
        object.grants.insert((Oid::PUBLIC, Privilege::Usage));
    }
    caller.put(&key, Some(object));
    Ok(Outcome::done("CREATE CHANNEL").with(warning.map(Notice::warning)))
}

pub fn pipeline(caller: &Caller, name: String, replace: bool, clauses: PipelineClauses) -> Result<Outcome> {
    let PipelineClauses { cadence, zone, starting, until, mut need, on_late, sla, notify, controls, body } = clauses;
    let (key, now, zone) = (Key::Pipeline(name), caller.engine.now(), Zone::named(zone.as_deref().unwrap_or("UTC"))?);
    let object = object(caller, &key, replace)?;
    let (oid, old) = (object.oid, object.pipeline.as_deref());
    notify
        .keys()
        .try_for_each(|channel| caller.rights.require(&Key::Channel(channel.clone()), Privilege::Usage).map(drop))?;

    let [starting, until] = [starting, until].map(|text| text.map(|text| parse_time(&text, zone, now)).transpose());
    let mut schedule = Schedule { cadence, zone: zone.name().to_owned(), starting: starting?, until: until? };
    let reached = caller.engine.catalog().read(|reader| reader.next_start(oid))?;
    let next_start = declare::schedule(&mut schedule, old.map(|old| (&old.schedule, reached)), now)?;

    let statements = body::parse(&body, zone, &(now - Span::DAY..now));
    let statements = statements.map_err(|error| Error::new(error.kind, format!("in the pipeline's body: {error}")))?;
    if statements.is_empty() {
        return Err(invalid("a pipeline's body needs a statement".to_owned()));
    }
    let mut effects = Effects::of(caller, &statements)?;
    need.iter_mut().try_for_each(|need| resolve(caller, need, &mut effects))?;
    let copyable = need.as_ref().map(declare::copyable).unwrap_or_default();
    if let Some(unknown) = effects.inputs.iter().find(|name| !copyable.contains(name)) {
        let message = format!("the body copies from \"{unknown}\", and WAIT FOR has no source of that name or alias");
        return Err(Error::new(ErrorKind::UndefinedObject, message));
    }
    let pipeline = Pipeline {
        schedule,
        need,
        on_late: on_late.map(|(action, _)| action),
        late_within: on_late.and_then(|(_, within)| within),
        sla: sla.unwrap_or_default(),
        controls: controls.unwrap_or_default(),
        body,
        search_path: caller.search_path(),
        reads: effects.reads,
        writes: effects.writes,
        only_copies: !effects.computes,
        is_suspended: old.is_some_and(|old| old.is_suspended),
    };
    let written: Vec<_> = old.into_iter().chain([&pipeline]).flat_map(|own| own.writes.clone()).collect();
    caller.put(&key, Some(Object { pipeline: Some(Box::new(pipeline)), notify, ..object }));

    let caller = &caller.refreshed()?;
    let (directory, declared) = (&caller.rights.directory, caller.rights.owned_pipeline(&key)?);
    graph::check_acyclic(directory, declared)?;
    Moment::new(directory, declared, now)?.check(&World::new(&caller.engine, directory, declared.1.owner))?;
    caller.transaction().draft.at_commit(move |update| {
        // Another transaction may have declared the other half of a cycle.
        let directory = update.directory()?;
        let Some(declared) = directory.pipeline(oid) else { return Ok(()) };
        graph::check_acyclic(&directory, declared)?;
        if next_start != reached || reached.is_none() {
            update.set_next_start(oid, next_start)?;
        }
        written.iter().try_for_each(|table| update.touch(table, &[]))?;
        update.wake(oid)
    });
    Ok(Outcome::done("CREATE PIPELINE")
        .with(doubts(caller, declared.1, declared.2, &statements).into_iter().map(Notice::warning)))
}

/// Settles whether each name is a source or a table, and notes the tables as read.
fn resolve(caller: &Caller, need: &mut Need, effects: &mut Effects) -> Result<()> {
    let leaf = match &mut need.logic {
        Logic::Any(parts) | Logic::All(parts) => {
            return parts.iter_mut().try_for_each(|part| resolve(caller, part, effects));
        }
        Logic::Leaf(leaf) => leaf,
    };
    let directory = &caller.rights.directory;
    let Input::Table(TableName { schema, name }) = &leaf.input else {
        return leaf
            .input
            .sources()
            .iter()
            .try_for_each(|name| caller.rights.object(&Key::Source(name.clone())).map(drop));
    };
    let written = Name { schema: Some(schema.clone()).filter(|schema| !schema.is_empty()), name: name.clone() };
    let table = body::table_named(caller, &written)?;
    // Where both have the name, a body that only reads the table means that.
    if written.schema.is_none()
        && directory.source(name).is_some()
        && !(effects.inputs.is_empty() && effects.reads.contains(&table))
    {
        leaf.input = Input::Sources(vec![written.name]);
        return Ok(());
    }
    if caller.find(&written)?.is_some() {
        caller.resolve(&written, access::Need::Privilege(Privilege::Select))?;
        if caller.table(&table)?.table.is_external() {
            return Err(invalid(format!(
                "{table} is an external table, which tells nobody of new rows: wait for a source on its folder"
            )));
        }
    } else if directory.writers(&table).next().is_none() && !effects.writes.contains(&table) {
        let message =
            format!("WAIT FOR names \"{written}\", but no such source or table exists, and no pipeline writes one");
        return Err(Error::new(ErrorKind::UndefinedObject, message));
    }
    effects.reads.insert(table.clone());
    leaf.input = Input::Table(table);
    Ok(())
}

/// What is allowed, and most likely not meant. A table may well be made or gain a column before the first run.
fn doubts(caller: &Caller, object: &Object, pipeline: &Pipeline, statements: &[Statement]) -> Vec<String> {
    let mut doubts = Vec::new();
    if pipeline.on_late == Some(OnLate::Append) && !pipeline.only_copies {
        doubts.push(
            "late data will cause a rerun, as appending would double the rows of a write that is not a COPY".to_owned(),
        );
    }
    let slas = [("START", pipeline.sla.start), ("END", pipeline.sla.end), ("DURATION", pipeline.sla.duration)];
    for event in object.notify.values().flatten().collect::<BTreeSet<_>>() {
        let unset = slas.iter().find(|(name, limit)| limit.is_none() && event.word().starts_with(name));
        doubts.extend(
            unset.map(|(name, _)| format!("{} will never be raised, as there is no SLA on {name}", event.word())),
        );
    }
    let is_coming = |table: &TableName| {
        caller.rights.directory.get(&Key::Relation(table.clone())).is_none()
            && caller.rights.directory.writers(table).next().is_some()
    };
    let makes_tables = statements
        .iter()
        .any(|each| matches!(each.kind, Kind::Define(_) | Kind::Write(crate::statement::Write::Copy(_))));
    for statement in statements.iter().filter(|_| !makes_tables && !pipeline.reads.iter().any(is_coming)) {
        let mut binder = Binder::new(caller, Parameters::none());
        let bound = match &statement.kind {
            Kind::Write(own) => write::describe(caller, own, &mut binder),
            Kind::Assert(own) => {
                parse_expression(&own.check).and_then(|check| binder.type_of(&check)).and_then(|kind| {
                    (kind == Type::Bool)
                        .then_some(())
                        .ok_or_else(|| invalid(format!("assertion {} is not true or false", own.name)))
                })
            }
            _ => Ok(()),
        };
        doubts.extend(bound.err().map(|error| format!("as things are, its runs will fail: {error}")));
    }
    doubts
}

pub(super) fn keys(caller: &Caller, scope: &Scope) -> Result<Vec<Key>> {
    match scope {
        Scope::Pipeline(name) => Ok(vec![Key::Pipeline(name.clone())]),
        Scope::Bundle(name) => bundle(caller, name),
    }
}

pub fn suspend(caller: &Caller, scope: &Scope, is_suspended: bool) -> Result<Outcome> {
    let mut oids = Vec::new();
    for key in keys(caller, scope)? {
        oids.push(caller.rights.require_owner(&key)?.oid);
        caller.edit(&key, |object| object.pipeline.iter_mut().for_each(|own| own.is_suspended = is_suspended))?;
    }
    wake_at_commit(caller, oids);
    Ok(Outcome::done(if matches!(scope, Scope::Bundle(_)) { "ALTER BUNDLE" } else { "ALTER PIPELINE" }))
}

pub fn drop_bundle(caller: &Caller, name: &str, if_exists: bool) -> Result<Outcome> {
    let objects = match bundle(caller, name) {
        Ok(keys) => keys.iter().map(|key| Target::Pipeline(key.name().to_owned())).collect(),
        Err(error) => return skipped(if_exists, "DROP BUNDLE", error),
    };
    let all = Define::Drop { noun: "PIPELINE", objects, if_exists: false, cascade: false };
    crate::define::run(caller, all, Parameters::none()).map(|_| Outcome::done("DROP BUNDLE"))
}

pub fn notify(caller: &Caller, table: &Name, channel: String, events: BTreeSet<Event>) -> Result<Outcome> {
    let key = Key::Relation(caller.resolve(table, access::Need::Managed)?);
    if let Some(other) = events.iter().find(|event| **event != Event::Failed) {
        return Err(invalid(format!("a table has only the event FAILED, and {} is a pipeline's", other.word())));
    }
    match events.is_empty() {
        true => caller.rights.object(&Key::Channel(channel.clone()))?,
        false => caller.rights.require(&Key::Channel(channel.clone()), Privilege::Usage)?,
    };
    caller.edit(&key, |object| {
        _ = if events.is_empty() { object.notify.remove(&channel) } else { object.notify.insert(channel, events) }
    })?;
    Ok(Outcome::done("ALTER TABLE"))
}

/// A channel that is in use is dropped only with `CASCADE`, and what it was told of stays.
pub fn before_drop(caller: &Caller, dropped: &BTreeSet<Key>, cascade: bool) -> Result<()> {
    let (directory, is_dropped) =
        (&caller.rights.directory, |name: &String| dropped.contains(&Key::Channel(name.clone())));
    for (key, object) in directory.objects().filter(|(key, _)| !dropped.contains(key)) {
        match object.notify.keys().find(|name| is_dropped(name)) {
            None => {}
            Some(_) if cascade => caller.edit(key, |object| object.notify.retain(|name, _| !is_dropped(name)))?,
            Some(name) => {
                return Err(Error::sql(
                    "2BP01",
                    format!("cannot drop channel \"{name}\" because {key} notifies it: add CASCADE"),
                ));
            }
        }
    }
    let written = dropped.iter().filter_map(|key| directory.get(key)?.pipeline.as_ref()).flat_map(|own| &own.writes);
    wake_at_commit(
        caller,
        written.flat_map(|table| directory.readers(table)).map(|(_, object, _)| object.oid).collect(),
    );
    Ok(())
}
