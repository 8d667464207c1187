//! What sources, channels and pipelines are declared to be. `logmill-pipeline` says what that means.
//!
//! Times are microseconds since 1970, UTC.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Options, TableName};

/// An enum whose values are written as words, in the metastore and for users.
macro_rules! words {
    ($(#[$about:meta])* $name:ident { $($(#[$note:meta])* $value:ident = $word:literal,)* }) => {
        $(#[$about])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$note])* #[serde(rename = $word)] $value,)*
        }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$value,)*];

            pub fn word(self) -> &'static str {
                match self {
                    $($name::$value => $word,)*
                }
            }

            pub fn named(word: &str) -> Option<$name> {
                Self::ALL.iter().copied().find(|each| each.word().eq_ignore_ascii_case(word))
            }
        }
    };
}
pub(crate) use words;

/// A length of time. Months and days are those of a calendar.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub months: u32,
    pub days: u32,
    pub micros: i64,
}

impl Span {
    pub const SECOND: i64 = 1_000_000;
    pub const MINUTE: i64 = 60 * Self::SECOND;
    pub const HOUR: i64 = 60 * Self::MINUTE;
    pub const DAY: i64 = 24 * Self::HOUR;

    pub const fn of_micros(micros: i64) -> Span {
        Span { months: 0, days: 0, micros }
    }

    /// For a wait or a deadline: a day is 24 hours, and a month 31 days.
    pub fn length(self) -> i64 {
        (i64::from(self.months) * 31 + i64::from(self.days)) * Self::DAY + self.micros
    }
}

/// As in `1 day 12 hours`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            (self.months.into(), "month"),
            (self.days.into(), "day"),
            ((self.micros / Self::HOUR) as f64, "hour"),
            ((self.micros % Self::HOUR / Self::MINUTE) as f64, "minute"),
            ((self.micros % Self::MINUTE) as f64 / 1e6, "second"),
        ];
        let shown = parts.iter().filter(|&&(count, unit)| count > 0.0 || (unit == "second" && self.length() == 0));
        let shown = shown.map(|(count, unit)| format!("{count} {unit}{}", if *count == 1.0 { "" } else { "s" }));
        f.write_str(&shown.collect::<Vec<_>>().join(" "))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub template: String,
    /// `None` if the template has no time in it.
    pub every: Option<Span>,
    pub zone: String,
    pub ready: Readiness,
    pub options: Options,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Readiness {
    /// With a `_SUCCESS` file, or once over and quiet.
    Usual,
    File(String),
    Exists,
    Quiet(Span),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Channel {
    pub medium: Medium,
    /// The addresses, or the URL.
    pub target: String,
    pub digest: Option<Span>,
    pub template: Option<String>,
    pub routing_key: Option<String>,
}

/// Leaves out the secrets.
impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Channel").field("medium", &self.medium).finish_non_exhaustive()
    }
}

words! {
    Medium {
        Email = "email",
        Webhook = "webhook",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pipeline {
    pub schedule: Schedule,
    pub need: Option<Need>,
    /// `None` for the default, which depends on the body.
    pub on_late: Option<OnLate>,
    pub late_within: Option<Span>,
    pub sla: Sla,
    pub controls: Controls,
    pub body: String,
    pub search_path: Vec<String>,
    /// The tables that it waits for, and those that its writes are computed from, but for its own.
    pub reads: BTreeSet<TableName>,
    pub writes: BTreeSet<TableName>,
    /// Whether running the body again adds only what is new.
    pub only_copies: bool,
    pub is_suspended: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub cadence: Cadence,
    pub zone: String,
    /// Only `ON ARRIVAL` can do without.
    pub starting: Option<i64>,
    pub until: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cadence {
    Every(Span),
    Cron(String),
    Arrival,
}

/// `WAIT FOR`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Need {
    pub logic: Logic,
    pub alias: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Logic {
    Any(Vec<Need>),
    All(Vec<Need>),
    Leaf(Leaf),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Leaf {
    pub input: Input,
    pub window: Window,
    pub min: Option<u32>,
    pub wait: Option<Span>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    /// Several are those of `COMBINE`, in order.
    Sources(Vec<String>),
    Table(TableName),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Window {
    Interval,
    Last(Span),
    Latest(u32),
}

words! {
    OnLate {
        Append = "append",
        Rerun = "rerun",
        Ignore = "ignore",
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Sla {
    pub start: Option<Span>,
    pub end: Option<Span>,
    pub duration: Option<Span>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Controls {
    pub timeout: Option<Span>,
    pub run_timeout: Option<Span>,
    pub concurrency: u32,
    pub throttle: u32,
    pub execution: Execution,
    pub retries: u32,
    pub retry_delay: Span,
}

impl Default for Controls {
    fn default() -> Controls {
        Controls {
            timeout: None,
            run_timeout: None,
            concurrency: 1,
            throttle: 12,
            execution: Execution::Fifo,
            retries: 0,
            retry_delay: Span::default(),
        }
    }
}

words! {
    Execution {
        Fifo = "fifo",
        Lifo = "lifo",
        LastOnly = "last_only",
    }
}

words! {
    Event {
        Succeeded = "SUCCEEDED",
        Failed = "FAILED",
        Recovered = "RECOVERED",
        TimedOut = "TIMED_OUT",
        Warned = "WARNED",
        LateIgnored = "LATE_IGNORED",
        StartMet = "START_MET",
        StartMiss = "START_MISS",
        EndMet = "END_MET",
        EndMiss = "END_MISS",
        DurationMet = "DURATION_MET",
        DurationMiss = "DURATION_MISS",
    }
}

impl Pipeline {
    /// From left to right.
    pub fn leaves(&self) -> Vec<&Leaf> {
        self.need.iter().flat_map(Need::leaves).collect()
    }

    pub fn sources(&self) -> BTreeSet<&String> {
        self.leaves().into_iter().flat_map(|leaf| leaf.input.sources()).collect()
    }

    /// How far before its end a run may read a table, if that is more than its own interval.
    pub fn lookback(&self, table: &TableName) -> i64 {
        let reach = |leaf: &Leaf| match (&leaf.input, leaf.window) {
            // The zone's clocks may have been put back on the way.
            (Input::Table(own), Window::Last(span)) if own == table => {
                span.length() + if self.schedule.zone == "UTC" { 0 } else { Span::HOUR }
            }
            _ => 0,
        };
        self.leaves().into_iter().map(reach).max().unwrap_or(0)
    }
}

impl Need {
    pub fn leaves(&self) -> Vec<&Leaf> {
        match &self.logic {
            Logic::Any(parts) | Logic::All(parts) => parts.iter().flat_map(Need::leaves).collect(),
            Logic::Leaf(leaf) => vec![leaf],
        }
    }
}

impl Input {
    pub fn sources(&self) -> &[String] {
        if let Input::Sources(names) = self { names } else { &[] }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Input::Sources(names) => f.write_str(&names.join(" or ")),
            Input::Table(name) => write!(f, "table {name}"),
        }
    }
}
