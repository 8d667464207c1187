//! What an alert says, and the message that a channel makes of one or several.

use std::sync::LazyLock;

use chrono::{DateTime, SecondsFormat};
use logmill_catalog::pipeline::{Channel, Event, Medium};
use logmill_catalog::runs::Run;
use logmill_catalog::{Alert, Notification, Result};
use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use crate::{Moment, Occurrence, invalid};

pub const PRESETS: [&str; 2] = ["slack", "pagerduty"];
const MAX_TEMPLATE_BYTES: usize = 16 << 10;
/// Slack cuts off a longer message.
const MAX_SLACK_BYTES: usize = 39_000;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{ *([a-z_]+) *\}\}|\{([a-z_]+)\}").expect("the pattern is valid"));

/// A pipeline's name as a statement must write it.
pub fn quoted(name: &str) -> String {
    let is_plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
            && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
    };
    let part = |part: &str| if is_plain(part) { part.to_owned() } else { format!("\"{}\"", part.replace('"', "\"\"")) };
    name.split('.').map(part).collect::<Vec<_>>().join(".")
}

impl Moment<'_> {
    pub fn alert(&self, run: &Run, Occurrence { event, detail, .. }: &Occurrence) -> Alert {
        let (what, is_mendable) = match event {
            Event::Succeeded => ("succeeded", false),
            Event::Failed => ("failed", true),
            Event::Recovered => ("recovered", false),
            Event::TimedOut => ("timed out", true),
            Event::Warned => ("succeeded with warnings", true),
            Event::LateIgnored => ("ignored late data", true),
            Event::StartMet => ("started in time", false),
            Event::StartMiss => ("missed its start deadline", true),
            Event::EndMet => ("ended in time", false),
            Event::EndMiss => ("missed its end deadline", true),
            Event::DurationMet => ("kept to its duration", false),
            Event::DurationMiss => ("ran too long", true),
        };
        let start = self.zone.show(run.start);
        Alert {
            event: *event,
            subject: self.name.to_owned(),
            interval: Some((run.start, run.end)),
            summary: format!("pipeline {} {what} for {start}", self.name),
            detail: detail.clone(),
            rerun: is_mendable.then(|| format!("RERUN PIPELINE {} FOR '{start}'", quoted(self.name))),
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct Message {
    /// The same each time that it is sent.
    pub id: String,
    pub created_at: i64,
    pub subject: String,
    pub body: String,
    pub is_json: bool,
}

fn fields(Notification { id, alert, .. }: &Notification) -> Map<String, Value> {
    let Alert { event, subject, interval, summary, detail, rerun } = alert;
    let time =
        |time| DateTime::from_timestamp_micros(time).map(|time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true));
    let [start, end] = [interval.and_then(|(start, _)| time(start)), interval.and_then(|(_, end)| time(end))];
    let summary = summary.replace(char::is_control, " ");
    let again = rerun.as_ref().map(|statement| format!("\nTo run it again: {statement};")).unwrap_or_default();
    let fields = json!({
        "id": id,
        "event": event.word(),
        "pipeline": interval.map(|_| subject),
        "table": interval.is_none().then_some(subject),
        "interval_start": start,
        "interval_end": end,
        "summary": summary,
        "detail": detail,
        "rerun": rerun,
        "text": format!("{}: {summary}\n{detail}{again}", event.word()),
    });
    if let Value::Object(fields) = fields { fields } else { Map::new() }
}

/// A digest has the fields of its first notification, the texts of all, and all of them as `notifications`.
fn digest(notifications: &[Notification]) -> Map<String, Value> {
    let all: Vec<_> = notifications.iter().map(fields).collect();
    let mut whole = all.first().cloned().unwrap_or_default();
    if let [first, _, ..] = &all[..] {
        let texts: Vec<_> = all.iter().filter_map(|each| each["text"].as_str()).collect();
        whole["summary"] = format!("{} alerts, the first: {}", all.len(), text(&first["summary"])).into();
        whole["text"] = texts.join("\n\n").into();
    }
    whole.insert("count".to_owned(), all.len().into());
    whole
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// In Slack, `<!channel>` in a log line would call everyone.
fn for_slack(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    escaped[..escaped.floor_char_boundary(MAX_SLACK_BYTES)].to_owned()
}

pub fn message(channel: &Channel, notifications: &[Notification]) -> Result<Message> {
    let (fields, is_mail) = (digest(notifications), channel.medium == Medium::Email);
    let ids: Vec<_> = notifications.iter().map(|each| each.id.to_string()).collect();
    let is_slack = channel.target.starts_with("https://hooks.slack.com/");
    let (body, is_json) = match channel.template.as_deref().or(is_slack.then_some("slack")) {
        None if is_mail => (format!("{}\n\nNotification {}\n", text(&fields["text"]), ids.join(", ")), false),
        None if channel.digest.is_some() => {
            let mut whole = fields.clone();
            whole.insert("notifications".to_owned(), notifications.iter().map(self::fields).collect());
            (Value::Object(whole).to_string(), true)
        }
        None => (Value::Object(fields.clone()).to_string(), true),
        Some("slack") => (json!({ "text": for_slack(&text(&fields["text"])) }).to_string(), true),
        Some("pagerduty") => (for_pagerduty(channel, notifications, &fields).to_string(), true),
        Some(template) => {
            let start = PLACEHOLDER.find(template.trim_start()).map(|first| first.start());
            let is_json = !is_mail && template.trim_start().starts_with(['{', '[']) && start != Some(0);
            (fill(template, &fields, is_json, is_slack)?, is_json)
        }
    };
    let id = match &ids[..] {
        [first, .., last] => format!("{first}-{last}"),
        _ => ids.concat(),
    };
    let created_at = notifications.first().map_or(0, |first| first.created_at);
    Ok(Message { id, created_at, subject: format!("[logmill] {}", text(&fields["summary"])), body, is_json })
}

/// A run is one incident, which its success resolves.
fn for_pagerduty(channel: &Channel, notifications: &[Notification], fields: &Map<String, Value>) -> Value {
    let event = notifications.first().map_or(Event::Failed, |first| first.alert.event);
    let incident = ["pipeline", "table", "interval_start"].map(|name| text(&fields[name])).join("/");
    let (action, severity, key) = match event {
        Event::Succeeded | Event::Recovered => ("resolve", "info", incident),
        Event::StartMet | Event::EndMet | Event::DurationMet => ("resolve", "info", format!("{incident}/met")),
        Event::Warned | Event::LateIgnored => ("trigger", "warning", format!("{incident}/warning")),
        _ => ("trigger", "error", incident),
    };
    json!({
        "routing_key": channel.routing_key,
        "event_action": action,
        "dedup_key": format!("logmill/{key}"),
        "payload": { "summary": fields["summary"], "source": "logmill", "severity": severity, "custom_details": fields },
    })
}

/// A value is put in once, so that braces in it stay text.
fn fill(template: &str, fields: &Map<String, Value>, is_json: bool, is_slack: bool) -> Result<String> {
    let mut unknown = None;
    let filled = PLACEHOLDER.replace_all(template, |groups: &Captures| {
        let name = groups.get(1).or(groups.get(2)).map_or("", |name| name.as_str());
        let value = fields.get(name).map(text).unwrap_or_else(|| unknown.insert(name.to_owned()).clone());
        let value = if is_slack { for_slack(&value) } else { value };
        let quoted = Value::from(value.as_str()).to_string();
        if is_json { quoted[1..quoted.len() - 1].to_owned() } else { value }
    });
    match unknown {
        Some(name) => {
            let known: Vec<_> = fields.keys().map(|name| format!("{{{name}}}")).collect();
            Err(invalid(format!("a template has no {{{name}}}: there are {}", known.join(", "))))
        }
        None => Ok(filled.into_owned()),
    }
}

/// Refuses a channel whose messages could not be made, or not be read.
pub fn check(channel: &Channel) -> Result<()> {
    let template = channel.template.as_deref();
    let is_pagerduty = template == Some("pagerduty");
    let fault = match template {
        Some(text) if text.len() > MAX_TEMPLATE_BYTES => "a template can have at most 16 KiB",
        Some(name) if PRESETS.contains(&name) && channel.medium == Medium::Email => "that template is for a webhook",
        _ if is_pagerduty != channel.routing_key.is_some() => "template = 'pagerduty' and routing_key go together",
        _ if is_pagerduty && channel.digest.is_some() => "PagerDuty takes one event at a time, so there is no digest",
        _ => {
            let mut alert = Alert::of_failure(&logmill_catalog::TableName::public("t"), "COPY", None, "\"\n");
            alert.interval = Some((0, 0));
            let Message { body, is_json, .. } = message(channel, &[Notification { id: 1, created_at: 0, alert }])?;
            return match serde_json::from_str::<Value>(&body) {
                Err(cause) if is_json => Err(invalid(format!("the template does not give valid JSON: {cause}"))),
                _ => Ok(()),
            };
        }
    };
    Err(invalid(fault))
}
