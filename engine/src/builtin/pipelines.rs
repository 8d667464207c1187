//! The tables of the `system` schema that are about pipelines. Errors, files and alerts are for a pipeline's owner.

use logmill_catalog::pipeline::Input;
use logmill_catalog::runs::Run;
use logmill_catalog::{Alert, Key, Object, Oid, Privilege, Value};

use super::{Cell, Maker, Row, row};
use crate::Result;
use crate::pipeline::{self, HISTORY, bundle_of};
use crate::session::Caller;

/// A table's OID follows from its place, so a new one goes at the end.
pub static TABLES: [Maker; 10] = [
    Maker {
        name: "pipelines",
        declared: "pipeline text, bundle text, owner text, state text, schedule text, time_zone text, \
                   starting timestamptz, until timestamptz, next_start timestamptz, wait_for text, definition text",
        rows: pipelines,
    },
    Maker {
        name: "runs",
        declared: "pipeline text, interval_start timestamptz, interval_end timestamptz, state text, attempt int4, \
                   missing text, error text, bundle text, cause text, rerun_id int8, due_at timestamptz, \
                   queued_at timestamptz, started_at timestamptz, finished_at timestamptz",
        rows: runs,
    },
    Maker {
        name: "run_inputs",
        declared: "pipeline text, interval_start timestamptz, input text, instance_start timestamptz, path text, \
                   bytes int8, state text",
        rows: history,
    },
    Maker {
        name: "run_outputs",
        declared: "pipeline text, interval_start timestamptz, load_id int8, table_name text, statement text, rows int8",
        rows: history,
    },
    Maker {
        name: "run_attempts",
        declared: "pipeline text, interval_start timestamptz, attempt int4, cause text, rerun_id int8, state text, \
                   started_at timestamptz, finished_at timestamptz, error text, warnings text",
        rows: history,
    },
    Maker {
        name: "sla_events",
        declared: "pipeline text, interval_start timestamptz, interval_end timestamptz, event text, \
                   deadline timestamptz, occurred_at timestamptz",
        rows: history,
    },
    Maker {
        name: "notifications",
        declared: "notification_id int8, channel text, event text, pipeline text, table_name text, \
                   interval_start timestamptz, summary text, detail text, rerun text, created_at timestamptz, \
                   state text, attempts int4, sent_at timestamptz, error text",
        rows: notifications,
    },
    Maker { name: "lineage", declared: "pipeline text, input_kind text, input text, output text", rows: lineage },
    Maker {
        name: "pipeline_sources",
        declared: "source text, owner text, location text, definition text",
        rows: sources,
    },
    Maker { name: "channels", declared: "channel text, owner text, medium text, target text", rows: channels },
];

fn owner<'a>(caller: &'a Caller, object: &Object) -> Option<&'a str> {
    caller.rights.directory.find(object.owner).map(|(key, _)| key.name())
}

/// The name of a pipeline that the caller follows, and whether it is the caller's own.
fn followed(caller: &Caller, oid: Oid) -> Option<(&str, bool)> {
    let (name, object, _) = caller.rights.directory.pipeline(oid)?;
    caller.rights.follows(object).then(|| (name, caller.rights.acts_as(object.owner)))
}

fn pipelines(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    caller.read(|reader| {
        let all = caller.rights.directory.pipelines().filter(|(_, object, _)| caller.rights.follows(object));
        all.map(|(name, object, own)| {
            let (schedule, is_own) = (&own.schedule, caller.rights.acts_as(object.owner));
            Ok(row![
                name,
                bundle_of(name),
                owner(caller, object),
                if own.is_suspended { "suspended" } else { "active" },
                pipeline::schedule_text(schedule),
                &schedule.zone,
                schedule.starting,
                schedule.until,
                reader.next_start(object.oid)?.filter(|next| schedule.until.is_none_or(|until| *next < until)),
                own.need.as_ref().filter(|_| is_own).map(pipeline::need_text),
                is_own.then(|| pipeline::declaration(&Key::Pipeline(name.to_owned()), object)).transpose()?,
            ])
        })
        .collect()
    })
}

fn runs(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let visit = |Run { pipeline, start, end, state, attempt, finished_at, progress, .. }| {
        let Some((name, is_own)) = followed(caller, pipeline) else { return };
        rows.push(row![
            name,
            start,
            end,
            state.word(),
            attempt,
            progress.missing.filter(|_| is_own),
            progress.error.filter(|_| is_own),
            bundle_of(name),
            progress.cause.word(),
            progress.rerun_id,
            progress.due_at,
            progress.queued_at,
            progress.started_at,
            finished_at,
        ]);
    };
    caller.read(|reader| Ok(reader.visit_runs(caller.engine.now() - HISTORY, visit)?)).map(|()| rows)
}

fn oid(value: &Value) -> Oid {
    if let Value::Int(oid) = value { Oid(*oid as u32) } else { Oid::PUBLIC }
}

/// The metastore has a query with these columns under the table's name, but for a pipeline's OID in place of its name.
fn history(caller: &Caller, maker: &Maker) -> Result<Vec<Row>> {
    let (columns, mut rows) = (maker.columns()?, Vec::new());
    let visit = |values: Vec<Value>| {
        let Some((name, is_own)) = followed(caller, oid(&values[0])) else { return };
        let cell = |(column, value): (&crate::Column, Value)| match &*column.name {
            "pipeline" => name.into(),
            "path" | "error" | "warnings" if !is_own => Cell::Null,
            _ => value.into(),
        };
        rows.push(columns.iter().zip(values).map(cell).collect());
    };
    caller.read(|reader| Ok(reader.history_rows(maker.name, caller.engine.now() - HISTORY, visit)?)).map(|()| rows)
}

fn notifications(caller: &Caller, maker: &Maker) -> Result<Vec<Row>> {
    let (rights, mut rows) = (&caller.rights, Vec::new());
    let visit = |values: Vec<Value>| {
        let [id, channel, subject, Value::Text(alert), rest @ ..] = &values[..] else { return };
        let is_own = rights.superuser
            || rights.directory.find(oid(subject)).is_some_and(|(_, object)| rights.acts_as(object.owner));
        let Some(alert) = serde_json::from_str::<Alert>(alert).ok().filter(|_| is_own) else { return };
        let mut row = row![
            id.clone(),
            rights.directory.find(oid(channel)).map(|(key, _)| key.name()),
            alert.event.word(),
            alert.interval.map(|_| &alert.subject),
            alert.interval.is_none().then_some(&alert.subject),
            alert.interval.map(|(start, _)| start),
            alert.summary,
            alert.detail,
            alert.rerun,
        ];
        row.extend(rest.iter().cloned().map(Cell::from));
        rows.push(row);
    };
    caller.read(|reader| Ok(reader.history_rows(maker.name, caller.engine.now() - HISTORY, visit)?)).map(|()| rows)
}

/// A row for each pair of a pipeline's inputs and outputs. One that has none of either has NULL there.
fn lineage(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (name, object, own) in
        caller.rights.directory.pipelines().filter(|(_, object, _)| caller.rights.follows(object))
    {
        let is_shown = |table: &&logmill_catalog::TableName| {
            let found = caller.rights.directory.get(&Key::Relation((*table).clone()));
            caller.rights.acts_as(object.owner) || found.is_some_and(|found| caller.rights.sees(table, found))
        };
        let sources =
            own.leaves().into_iter().flat_map(|leaf| Input::sources(&leaf.input)).map(|name| ("source", name.clone()));
        let inputs: std::collections::BTreeSet<_> =
            sources.chain(own.reads.iter().filter(is_shown).map(|table| ("table", table.to_string()))).collect();
        let inputs: Vec<_> = inputs.iter().map(Some).chain(inputs.is_empty().then_some(None)).collect();
        for output in own.writes.iter().map(Some).chain(own.writes.is_empty().then_some(None)) {
            let row = |input: &Option<&(&str, String)>| {
                row![name, input.map(|(kind, _)| *kind), input.map(|(_, name)| name), output.map(ToString::to_string)]
            };
            rows.extend(inputs.iter().map(row));
        }
    }
    Ok(rows)
}

fn sources(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let row = |(key, object): (&Key, &Object)| {
        let source = object.source.as_ref().filter(|_| caller.rights.acts_as(object.owner));
        let definition = source.map(|_| pipeline::declaration(key, object)).transpose()?;
        Ok(row![key.name(), owner(caller, object), source.map(|source| &source.template), definition])
    };
    caller.rights.directory.all(Key::Source).map(row).collect()
}

fn channels(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let usable =
        caller.rights.directory.all(Key::Channel).filter(|(_, object)| caller.rights.has(object, Privilege::Usage));
    let row = |(key, object): (&Key, &Object)| {
        let (channel, is_own) = (object.channel.as_deref()?, caller.rights.acts_as(object.owner));
        Some(row![
            key.name(),
            owner(caller, object),
            channel.medium.word(),
            is_own.then(|| pipeline::target_text(channel))
        ])
    };
    Ok(usable.filter_map(row).collect())
}
