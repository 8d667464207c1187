//! The grammar of sources, channels and pipelines.

use std::collections::{BTreeMap, BTreeSet};

use datafusion::sql::sqlparser::tokenizer::Token;
use logmill_catalog::pipeline::{Cadence, Channel, Controls, Event, Execution, Input, Leaf, Logic, Medium, Need};
use logmill_catalog::pipeline::{OnLate, Readiness, Sla, Source, Span, Window};
use logmill_catalog::{Options, TableName};
use logmill_pipeline::{MAX_RUNS, Verb};
use logmill_values::time::Interval;

use super::grammar::Grammar;
use super::{Define, Kind, Name, Show, Target};
use crate::{Error, ErrorKind, Result};

const MAX_NESTING: usize = 10;
const MAX_SPAN: i64 = 100 * 372 * Span::DAY;

#[derive(Clone)]
pub(crate) enum Orchestrate {
    CreateSource {
        name: String,
        replace: bool,
        source: Source,
    },
    CreateChannel {
        name: String,
        replace: bool,
        channel: Channel,
    },
    CreatePipeline {
        name: String,
        replace: bool,
        clauses: Box<PipelineClauses>,
    },
    Suspend {
        scope: Scope,
        is_suspended: bool,
    },
    DropBundle {
        name: String,
        if_exists: bool,
    },
    /// No events turn it off.
    Notify {
        table: Name,
        channel: String,
        events: BTreeSet<Event>,
    },
    Request(Request),
    Explain {
        name: String,
        time: String,
    },
    Test(Trial),
}

/// Times are as they were written. Every name in `need` is a table's, with an empty schema if it has none.
#[derive(Clone)]
pub(crate) struct PipelineClauses {
    pub cadence: Cadence,
    pub zone: Option<String>,
    pub starting: Option<String>,
    pub until: Option<String>,
    pub need: Option<Need>,
    pub on_late: Option<(OnLate, Option<Span>)>,
    pub sla: Option<Sla>,
    pub notify: BTreeMap<String, BTreeSet<Event>>,
    pub controls: Option<Controls>,
    pub body: String,
}

#[derive(Clone)]
pub(crate) enum Scope {
    Pipeline(String),
    Bundle(String),
}

#[derive(Clone)]
pub(crate) enum Times {
    For(String),
    Between(String, String),
}

#[derive(Clone)]
pub(crate) struct Request {
    pub verb: Verb,
    pub scope: Scope,
    pub times: Times,
    pub failed_only: bool,
    pub with_downstream: bool,
    /// `EXPLAIN`
    pub dry_run: bool,
}

#[derive(Clone)]
pub(crate) struct Trial {
    pub name: String,
    pub time: String,
    /// Each with the text of its query.
    pub given: Vec<(Name, String)>,
    pub expected: Vec<(Name, String)>,
}

impl Orchestrate {
    pub fn is_change(&self) -> bool {
        !matches!(self, Self::Explain { .. } | Self::Test(_) | Self::Request(Request { dry_run: true, .. }))
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidOption, message)
}

/// SQL with a literal in place of each `$start` and `$end`, so that all that is recorded of it can be run again.
pub(crate) fn with_interval(sql: &str, start: &str, end: &str) -> Result<String> {
    let (mut grammar, mut filled, mut done) = (Grammar::new(sql)?, String::new(), 0);
    loop {
        let token = grammar.parser.next_token();
        let time = match &token.token {
            Token::EOF => return Ok(filled + &sql[done..]),
            Token::Placeholder(name) if name.eq_ignore_ascii_case("$start") => start,
            Token::Placeholder(name) if name.eq_ignore_ascii_case("$end") => end,
            Token::Placeholder(name) if name.starts_with('$') => {
                return Err(Error::sql(
                    "42P02",
                    format!("there is no parameter {name}: a pipeline has $start and $end"),
                ));
            }
            _ => continue,
        };
        filled += &format!("{}('{time}'::timestamptz)", &sql[done..grammar.offset(token.span.start)]);
        done = grammar.offset(token.span.end);
    }
}

impl Grammar<'_> {
    /// `None` if the statement is of another kind.
    pub(super) fn pipeline_statement(&mut self) -> Result<Option<Kind>> {
        let created = ["SOURCE", "CHANNEL", "PIPELINE"].into_iter().find_map(|noun| {
            let replace = self.words(&format!("CREATE OR REPLACE {noun}"));
            (replace || self.words(&format!("CREATE {noun}"))).then_some((noun, replace))
        });
        let requests = ["RERUN", "BACKFILL", "CANCEL", "EXPLAIN RERUN", "EXPLAIN BACKFILL", "EXPLAIN CANCEL"];
        let statement = if let Some((noun, replace)) = created {
            match noun {
                "SOURCE" => Orchestrate::CreateSource { name: self.name()?, replace, source: self.source()? },
                "CHANNEL" => Orchestrate::CreateChannel { name: self.name()?, replace, channel: self.channel()? },
                _ => Orchestrate::CreatePipeline {
                    name: self.pipeline_name()?,
                    replace,
                    clauses: self.clauses()?.into(),
                },
            }
        } else if self.comes("ALTER PIPELINE") || self.comes("ALTER BUNDLE") {
            self.words("ALTER");
            match (self.scope()?, self.any_of(["SUSPEND", "RESUME"])) {
                (scope, Some(verb)) => Orchestrate::Suspend { scope, is_suspended: verb == "SUSPEND" },
                (Scope::Pipeline(name), None) if self.words("OWNER TO") => {
                    let (tag, object) = ("ALTER PIPELINE", Target::Pipeline(name));
                    return Ok(Some(Kind::Define(Define::Owner { tag, object, owner: self.name()? })));
                }
                _ => return self.expected("SUSPEND or RESUME"),
            }
        } else if self.words("DROP BUNDLE") {
            Orchestrate::DropBundle { if_exists: self.words("IF EXISTS"), name: self.name()? }
        } else if let Some(opening) = self.any_of(requests) {
            Orchestrate::Request(self.request(opening)?)
        } else if self.words("EXPLAIN PIPELINE") {
            Orchestrate::Explain { name: self.pipeline_name()?, time: self.time_after("FOR")? }
        } else if self.words("TEST PIPELINE") {
            Orchestrate::Test(self.trial()?)
        } else if self.words("ASSERT") {
            return self.name().and_then(|name| self.assertion(name)).map(|assertion| Some(Kind::Assert(assertion)));
        } else if self.words("SHOW CREATE BUNDLE") {
            return Ok(Some(Kind::Show(Show::Bundle(self.name()?))));
        } else {
            let shown = self.any_of(["SHOW CREATE SOURCE", "SHOW CREATE CHANNEL", "SHOW CREATE PIPELINE"]);
            let target = shown.map(|opening| self.target(&opening["SHOW CREATE ".len()..])).transpose()?;
            return Ok(target.map(|target| Kind::Show(Show::Declaration(target))));
        };
        Ok(Some(Kind::Orchestrate(Box::new(statement))))
    }

    pub(super) fn pipeline_name(&mut self) -> Result<String> {
        match self.dotted_name()? {
            parts if parts.len() <= 2 && !parts.concat().contains('.') => Ok(parts.join(".")),
            _ => Err(Error::syntax("a pipeline's name is one word, or its bundle's and its own with a dot between")),
        }
    }

    fn scope(&mut self) -> Result<Scope> {
        match self.any_of(["PIPELINE", "BUNDLE"]) {
            Some("BUNDLE") => self.name().map(Scope::Bundle),
            Some(_) => self.pipeline_name().map(Scope::Pipeline),
            None => self.expected("PIPELINE or BUNDLE"),
        }
    }

    fn time(&mut self) -> Result<String> {
        self.any_of(["TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE", "TIMESTAMP", "DATE"]);
        self.string()
    }

    /// `$start::date` or the like as a partition's value, once [`with_interval`] has put a time in its place.
    pub(super) fn run_time(&mut self) -> Result<String> {
        let time = self.parenthesized(|grammar| {
            let time = grammar.string()?;
            grammar.parser.expect_token(&Token::DoubleColon)?;
            grammar.expect("TIMESTAMPTZ").map(|()| time)
        })?;
        if !self.parser.consume_token(&Token::DoubleColon) {
            return Ok(time);
        }
        // The time is written in the pipeline's zone, and ends in its offset.
        match self.any_of(["DATE", "TIMESTAMP"]) {
            Some("DATE") => Ok(time.split(' ').next().unwrap_or(&time).to_owned()),
            Some(_) => Ok(time.rsplit_once(['+', '-']).map_or(&*time, |(wall, _)| wall).to_owned()),
            None => self.expected("date or timestamp"),
        }
    }

    fn time_after(&mut self, word: &str) -> Result<String> {
        self.expect(word).and_then(|()| self.time())
    }

    /// `2 HOURS`, `'2 hours'`, `INTERVAL '2' HOUR` or just `HOUR`.
    fn span(&mut self) -> Result<Span> {
        self.words("INTERVAL");
        let is_number = |grammar: &Self| matches!(grammar.parser.peek_token_ref().token, Token::Number(..));
        let mut parts = Vec::new();
        while parts.is_empty() || is_number(self) {
            let is_unit = matches!(self.parser.peek_token_ref().token, Token::Word(_));
            let part = if is_unit { "1".to_owned() } else { self.value()? };
            let unit = match part.parse::<f64>() {
                Ok(_) if matches!(self.parser.peek_token_ref().token, Token::Word(_)) && !self.comes("AS") => {
                    self.value()?
                }
                _ => String::new(),
            };
            parts.push(format!("{part} {unit}"));
        }
        span(parts.join(" ").trim())
    }

    fn count(&mut self, what: &str, least: u32) -> Result<u32> {
        count(what, &self.value()?, least..=MAX_RUNS as u32)
    }

    /// Takes a clause that may come only once.
    fn once<T>(
        &mut self,
        words: &str,
        slot: &mut Option<T>,
        part: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<bool> {
        match self.after(words, part)? {
            Some(_) if slot.is_some() => Err(Error::syntax(format!("{words} is given twice"))),
            value => Ok(value.map(|value| *slot = Some(value)).is_some()),
        }
    }

    fn source(&mut self) -> Result<Source> {
        self.expect("LOCATION")?;
        let (template, mut every, mut zone, mut ready, mut options) = (self.string()?, None, None, None, None);
        let readiness = |grammar: &mut Self| match grammar.any_of(["FILE", "EXISTS", "QUIET"]) {
            Some("FILE") => grammar.string().map(Readiness::File),
            Some("QUIET") => grammar.span().map(Readiness::Quiet),
            Some(_) => Ok(Readiness::Exists),
            None => grammar.expected("FILE, EXISTS or QUIET"),
        };
        let maybe_in_parentheses = |grammar: &mut Self| {
            if grammar.is_next(&Token::LParen) { grammar.parenthesized(readiness) } else { readiness(grammar) }
        };
        while self.once("EVERY", &mut every, Self::span)?
            || self.once("TIME ZONE", &mut zone, Self::string)?
            || self.once("READY WHEN", &mut ready, maybe_in_parentheses)?
            || self.once("WITH", &mut options, Self::options)?
        {}
        let (zone, ready) = (zone.unwrap_or("UTC".to_owned()), ready.unwrap_or(Readiness::Usual));
        Ok(Source { template, every, zone, ready, options: options.unwrap_or_default() })
    }

    fn channel(&mut self) -> Result<Channel> {
        let medium = self.any_of(["EMAIL", "WEBHOOK"]).and_then(Medium::named);
        let medium = medium.map_or_else(|| self.expected("EMAIL or WEBHOOK"), Ok)?;
        let (target, mut options) = (self.string()?, self.after("WITH", Self::options)?.unwrap_or_default());
        let digest = options.remove("digest").as_deref().map(span).transpose()?;
        let (template, routing_key) = (options.remove("template"), options.remove("routing_key"));
        no_others(&options, "digest, template and routing_key")?;
        Ok(Channel { medium, target, digest, template, routing_key })
    }

    fn clauses(&mut self) -> Result<PipelineClauses> {
        self.expect("SCHEDULE")?;
        let cadence = match self.any_of(["EVERY", "CRON", "ON ARRIVAL"]) {
            Some("EVERY") => Cadence::Every(self.span()?),
            Some("CRON") => Cadence::Cron(self.string()?),
            Some(_) => Cadence::Arrival,
            None => return self.expected("EVERY, CRON or ON ARRIVAL"),
        };
        let (zone, starting, until, need, on_late, sla, notify, controls, body) = Default::default();
        let mut own = PipelineClauses { cadence, zone, starting, until, need, on_late, sla, notify, controls, body };
        loop {
            if self.words("NOTIFY") {
                let (channel, events) = (self.name()?, self.events()?);
                own.notify.entry(channel).or_default().extend(events);
            } else if !(self.once("TIME ZONE", &mut own.zone, Self::string)?
                || self.once("STARTING", &mut own.starting, Self::time)?
                || self.once("UNTIL", &mut own.until, Self::time)?
                || self.once("WAIT FOR", &mut own.need, |grammar| grammar.need(0))?
                || self.once("ON LATE DATA", &mut own.on_late, Self::on_late)?
                || self.once("SLA", &mut own.sla, Self::sla)?
                || self.once("WITH", &mut own.controls, |grammar| controls_of(grammar.options()?))?)
            {
                self.expect("AS")?;
                return Ok(PipelineClauses { body: self.string()?, ..own });
            }
        }
    }

    pub(super) fn events(&mut self) -> Result<BTreeSet<Event>> {
        let event = |grammar: &mut Self| {
            let (word, known) = (grammar.value()?, Vec::from_iter(Event::ALL.iter().map(|event| event.word())));
            Event::named(&word)
                .ok_or_else(|| invalid(format!("there is no event {word}: there are {}", known.join(", "))))
        };
        self.expect("ON")?;
        Ok(self.parenthesized(|grammar| grammar.list(event))?.into_iter().collect())
    }

    fn on_late(&mut self) -> Result<(OnLate, Option<Span>)> {
        let action = self.any_of(["APPEND", "RERUN", "IGNORE"]).and_then(OnLate::named);
        Ok((action.map_or_else(|| self.expected("APPEND, RERUN or IGNORE"), Ok)?, self.after("WITHIN", Self::span)?))
    }

    fn sla(&mut self) -> Result<Sla> {
        let mut sla = Sla::default();
        let mut limit = |grammar: &mut Self| {
            let duration = |grammar: &mut Self| (grammar.words("WITHIN"), grammar.span()).1;
            match grammar.once("START WITHIN", &mut sla.start, Self::span)?
                || grammar.once("END WITHIN", &mut sla.end, Self::span)?
                || grammar.once("DURATION", &mut sla.duration, duration)?
            {
                true => Ok(()),
                false => grammar.expected("START WITHIN, END WITHIN or DURATION"),
            }
        };
        self.parenthesized(|grammar| grammar.list(&mut limit))?;
        Ok(sla)
    }

    fn need(&mut self, depth: usize) -> Result<Need> {
        if depth > MAX_NESTING {
            return Err(Error::new(ErrorKind::Limit, "WAIT FOR can have at most 10 levels of parentheses"));
        }
        self.joined("OR", Logic::Any, |grammar| grammar.joined("AND", Logic::All, |grammar| grammar.operand(depth)))
    }

    fn joined(
        &mut self,
        word: &str,
        logic: fn(Vec<Need>) -> Logic,
        part: impl Fn(&mut Self) -> Result<Need>,
    ) -> Result<Need> {
        let mut parts = vec![part(self)?];
        while self.words(word) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Need { logic: logic(parts), alias: None } })
    }

    fn operand(&mut self, depth: usize) -> Result<Need> {
        let need = match self.is_next(&Token::LParen) {
            true => self.parenthesized(|grammar| grammar.need(depth + 1))?,
            false => Need { logic: Logic::Leaf(self.leaf()?), alias: None },
        };
        // The body comes after an `AS` too.
        let has_alias = matches!(self.parser.peek_nth_token_ref(1).token, Token::Word(_)) && self.words("AS");
        Ok(match (has_alias.then(|| self.name()).transpose()?, &need.alias) {
            (None, _) => need,
            (alias, None) => Need { alias, ..need },
            (alias, Some(_)) => Need { logic: Logic::All(vec![need]), alias },
        })
    }

    fn leaf(&mut self) -> Result<Leaf> {
        let input = match self.parser.peek_nth_token_ref(1).token == Token::LParen && self.words("COMBINE") {
            true => Input::Sources(self.parenthesized(|grammar| grammar.list(Self::name))?),
            false => self
                .table()
                .map(|Name { schema, name }| Input::Table(TableName { schema: schema.unwrap_or_default(), name }))?,
        };
        let (mut window, mut min, mut wait) = (None, None, None);
        let latest = |grammar: &mut Self| match grammar.parser.peek_token_ref().token {
            Token::Number(..) => grammar.count("LATEST", 1).map(Window::Latest),
            _ => Ok(Window::Latest(1)),
        };
        let last = |grammar: &mut Self| match grammar.span()? {
            span if span.length() == 0 => Err(invalid("LAST needs more than no time".to_owned())),
            span => Ok(Window::Last(span)),
        };
        while self.once("LAST", &mut window, last)?
            || self.once("LATEST", &mut window, latest)?
            || self.once("MIN", &mut min, |grammar| grammar.count("MIN", 0))?
            || self.once("OPTIONAL", &mut min, |_| Ok(0))?
            || (!self.comes("WAIT FOR") && self.once("WAIT", &mut wait, Self::span)?)
        {}
        Ok(Leaf { input, window: window.unwrap_or(Window::Interval), min, wait })
    }

    fn request(&mut self, opening: &str) -> Result<Request> {
        let scope = self.scope()?;
        let times = match self.any_of(["FOR", "FROM"]) {
            Some("FOR") => Times::For(self.time()?),
            Some(_) => Times::Between(self.time()?, self.time_after("TO")?),
            None => return self.expected("FOR or FROM"),
        };
        let (mut failed_only, mut with_downstream, mut force) = (None, None, None);
        while self.once("FAILED ONLY", &mut failed_only, |_| Ok(()))?
            || self.once("WITH DOWNSTREAM", &mut with_downstream, |_| Ok(()))?
            || (opening.ends_with("RERUN") && self.once("FORCE", &mut force, |_| Ok(()))?)
        {}
        let verb = match opening.trim_start_matches("EXPLAIN ") {
            "RERUN" => Verb::Rerun { force: force.is_some() },
            "BACKFILL" => Verb::Backfill,
            _ => Verb::Cancel,
        };
        let (failed_only, with_downstream) = (failed_only.is_some(), with_downstream.is_some());
        Ok(Request { verb, scope, times, failed_only, with_downstream, dry_run: opening.starts_with("EXPLAIN") })
    }

    fn trial(&mut self) -> Result<Trial> {
        let (name, time) = (self.pipeline_name()?, self.time_after("FOR")?);
        let mut trial = Trial { name, time, given: Vec::new(), expected: Vec::new() };
        while let Some(word) = self.any_of(["GIVEN", "EXPECT"]) {
            let name = self.table()?;
            self.expect("AS")?;
            let query = self.parenthesized(|grammar| grammar.with_text(Self::query))?.1.to_owned();
            if word == "GIVEN" { &mut trial.given } else { &mut trial.expected }.push((name, query));
        }
        Ok(trial)
    }
}

fn span(text: &str) -> Result<Span> {
    let parsed = Interval::parse(text).ok().filter(|_| text.parse::<f64>().is_err() || text == "0");
    let parsed = parsed.filter(|own| own.micros >= 0 && own.span() <= MAX_SPAN.into());
    let span = |own: Interval| {
        Some(Span { months: own.months.try_into().ok()?, days: own.days.try_into().ok()?, micros: own.micros })
    };
    parsed
        .and_then(span)
        .ok_or_else(|| invalid(format!("'{text}' is not a length of time such as '2 hours', of at most 100 years")))
}

fn count(what: &str, text: &str, range: std::ops::RangeInclusive<u32>) -> Result<u32> {
    let message = || format!("{what} must be a whole number from {} to {}, not {text}", range.start(), range.end());
    text.parse().ok().filter(|count| range.contains(count)).ok_or_else(|| invalid(message()))
}

fn no_others(options: &Options, known: &str) -> Result<()> {
    options
        .keys()
        .next()
        .map_or(Ok(()), |name| Err(invalid(format!("there is no option {name}: the options are {known}"))))
}

fn controls_of(mut options: Options) -> Result<Controls> {
    let [timeout, run_timeout, retry_delay] =
        ["timeout", "run_timeout", "retry_delay"].map(|name| options.remove(name).as_deref().map(span).transpose());
    let usual = Controls::default();
    let [concurrency, throttle, retries] =
        [("concurrency", 1, usual.concurrency), ("throttle", 1, usual.throttle), ("retries", 0, usual.retries)].map(
            |(name, least, usual)| options.remove(name).map_or(Ok(usual), |text| count(name, &text, least..=1000)),
        );
    let execution = options.remove("execution").map_or(Ok(usual.execution), |text| {
        Execution::named(&text)
            .ok_or_else(|| invalid(format!("execution must be 'fifo', 'lifo' or 'last_only', not '{text}'")))
    });
    no_others(&options, "timeout, run_timeout, concurrency, throttle, execution, retries and retry_delay")?;
    Ok(Controls {
        timeout: timeout?,
        run_timeout: run_timeout?,
        concurrency: concurrency?,
        throttle: throttle?,
        execution: execution?,
        retries: retries?,
        retry_delay: retry_delay?.unwrap_or_default(),
    })
}
