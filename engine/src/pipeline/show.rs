//! `SHOW CREATE` of sources, channels and pipelines.

use datafusion::arrow::array::RecordBatch;
use logmill_catalog::pipeline::{Cadence, Channel, Controls, Input, Leaf, Logic, Medium, Need, Pipeline, Readiness};
use logmill_catalog::pipeline::{Schedule, Source, Span, Window};
use logmill_catalog::{Key, Object};
use logmill_pipeline::Zone;
use logmill_pipeline::alert::{PRESETS, quoted};

use crate::reply::text_batch;
use crate::session::Caller;
use crate::{Result, quote_identifier, quote_literal};

pub(super) const HIDDEN: &str = "********";

pub fn declarations(caller: &Caller, keys: &[Key]) -> Result<RecordBatch> {
    let row = |key| Ok([declaration(key, caller.rights.require_owner(key)?)?]);
    text_batch(["create_statement"], &keys.iter().map(row).collect::<Result<Vec<_>>>()?)
}

pub fn declaration(key: &Key, object: &Object) -> Result<String> {
    Ok(match (&object.source, &object.channel, &object.pipeline) {
        (Some(own), ..) => format!("CREATE SOURCE {} {}", name(key.name()), source(own)),
        (_, Some(own), _) => format!("CREATE CHANNEL {} {}", name(key.name()), channel(own)),
        (.., Some(own)) => format!("CREATE PIPELINE {}\n  {}", quoted(key.name()), pipeline(own, object)?),
        _ => String::new(),
    })
}

fn name(name: &str) -> String {
    if name.contains('.') { quote_identifier(name) } else { quoted(name) }
}

fn span(span: Span) -> String {
    span.to_string().to_uppercase()
}

/// Those that there are.
fn joined<const N: usize>(parts: [Option<String>; N], separator: &str) -> String {
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

fn clause(opening: &str, inside: String) -> Option<String> {
    (!inside.is_empty()).then(|| format!("{opening} ({inside})"))
}

fn zone(zone: &str) -> Option<String> {
    (zone != "UTC").then(|| format!("TIME ZONE {}", quote_literal(zone)))
}

fn source(Source { template, every, zone: own_zone, ready, options }: &Source) -> String {
    let ready = match ready {
        Readiness::Usual => None,
        Readiness::File(name) => Some(format!("READY WHEN FILE {}", quote_literal(name))),
        Readiness::Exists => Some("READY WHEN EXISTS".to_owned()),
        Readiness::Quiet(quiet) => Some(format!("READY WHEN QUIET {}", span(*quiet))),
    };
    let options: Vec<_> = options.iter().map(|(name, value)| format!("{name} = {}", quote_literal(value))).collect();
    let (location, every) =
        (format!("LOCATION {}", quote_literal(template)), every.map(|every| format!("EVERY {}", span(every))));
    joined([Some(location), every, zone(own_zone), ready, clause("WITH", options.join(", "))], " ")
}

/// All of a webhook's URL but its host may be a secret.
pub fn target_text(channel: &Channel) -> String {
    match (channel.medium, reqwest::Url::parse(&channel.target)) {
        (Medium::Email, _) => channel.target.clone(),
        (Medium::Webhook, url) => {
            format!("{}/{HIDDEN}", url.map(|url| url.origin().ascii_serialization()).unwrap_or_default())
        }
    }
}

fn channel(channel: &Channel) -> String {
    // A webhook's template may hold a key.
    let is_open = |template: &str| channel.medium == Medium::Email || PRESETS.contains(&template);
    let options = [
        channel.digest.map(|digest| format!("digest = '{digest}'")),
        channel
            .template
            .as_deref()
            .map(|own| format!("template = {}", quote_literal(if is_open(own) { own } else { HIDDEN }))),
        channel.routing_key.as_ref().map(|_| format!("routing_key = '{HIDDEN}'")),
    ];
    let target = format!("{} {}", channel.medium.word().to_uppercase(), quote_literal(&target_text(channel)));
    joined([Some(target), clause("WITH", joined(options, ", "))], " ")
}

pub fn schedule_text(schedule: &Schedule) -> String {
    match &schedule.cadence {
        Cadence::Every(every) => format!("EVERY {}", span(*every)),
        Cadence::Cron(fields) => format!("CRON {}", quote_literal(fields)),
        Cadence::Arrival => "ON ARRIVAL".to_owned(),
    }
}

pub fn need_text(need: &Need) -> String {
    let part = |part: &Need| match part {
        Need { logic: Logic::Any(_) | Logic::All(_), alias: None } => format!("({})", need_text(part)),
        _ => need_text(part),
    };
    let all = |parts: &[Need], word| parts.iter().map(part).collect::<Vec<_>>().join(word);
    match (&need.logic, need.alias.as_deref().map(name)) {
        (Logic::Leaf(own), alias) => joined([Some(leaf(own)), alias], " AS "),
        (Logic::Any(parts), None) => all(parts, " OR "),
        (Logic::All(parts), None) => all(parts, " AND "),
        (logic, Some(alias)) => format!("({}) AS {alias}", need_text(&Need { logic: logic.clone(), alias: None })),
    }
}

fn leaf(Leaf { input, window, min, wait }: &Leaf) -> String {
    let input = match input {
        Input::Table(table) => format!("{}.{}", name(&table.schema), name(&table.name)),
        Input::Sources(one) if one.len() == 1 => name(&one[0]),
        Input::Sources(all) => {
            format!("COMBINE ({})", all.iter().map(|each| name(each)).collect::<Vec<_>>().join(", "))
        }
    };
    let window = match window {
        Window::Interval => None,
        Window::Last(last) => Some(format!("LAST {}", span(*last))),
        Window::Latest(count) => Some(format!("LATEST {count}")),
    };
    let min = min.map(|min| if min == 0 { "OPTIONAL".to_owned() } else { format!("MIN {min}") });
    joined([Some(input), window, min, wait.map(|wait| format!("WAIT {}", span(wait)))], " ")
}

fn pipeline(pipeline: &Pipeline, object: &Object) -> Result<String> {
    let (Pipeline { schedule, sla, controls, body, .. }, usual) = (pipeline, Controls::default());
    let own_zone = Zone::named(&schedule.zone)?;
    let [starting, until] = [("STARTING", schedule.starting), ("UNTIL", schedule.until)]
        .map(|(word, time)| Some(format!("{word} '{}'", own_zone.show(time?))));
    let within = pipeline.late_within.map(|limit| format!("WITHIN {}", span(limit)));
    let sla = [("START WITHIN", sla.start), ("END WITHIN", sla.end), ("DURATION", sla.duration)]
        .map(|(words, limit)| Some(format!("{words} {}", span(limit?))));
    let notify = object.notify.iter().filter_map(|(channel, events)| {
        clause(
            &format!("NOTIFY {} ON", name(channel)),
            Vec::from_iter(events.iter().map(|event| event.word())).join(", "),
        )
    });
    let controls = [
        controls.timeout.map(|limit| format!("timeout = '{limit}'")),
        controls.run_timeout.map(|limit| format!("run_timeout = '{limit}'")),
        (controls.concurrency != usual.concurrency).then(|| format!("concurrency = {}", controls.concurrency)),
        (controls.throttle != usual.throttle).then(|| format!("throttle = {}", controls.throttle)),
        (controls.execution != usual.execution).then(|| format!("execution = '{}'", controls.execution.word())),
        (controls.retries != usual.retries).then(|| format!("retries = {}", controls.retries)),
        (controls.retry_delay != usual.retry_delay).then(|| format!("retry_delay = '{}'", controls.retry_delay)),
    ];
    let clauses = [
        Some(joined(
            [Some(format!("SCHEDULE {}", schedule_text(schedule))), zone(&schedule.zone), starting, until],
            " ",
        )),
        pipeline.need.as_ref().map(|need| format!("WAIT FOR {}", need_text(need))),
        pipeline
            .on_late
            .map(|action| joined([Some(format!("ON LATE DATA {}", action.word().to_uppercase())), within], " ")),
        clause("SLA", joined(sla, ", ")),
        Some(notify.collect::<Vec<_>>().join("\n  ")),
        clause("WITH", joined(controls, ", ")),
    ];
    let body = if format!("{body}$").contains("$$") { quote_literal(body) } else { format!("$${body}$$") };
    Ok(format!("{}\nAS {body}", joined(clauses, "\n  ")))
}
