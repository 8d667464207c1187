//! A source's instances, and whether each is ready.

use std::collections::BTreeSet;
use std::ops::Range;

use logmill_catalog::pipeline::{Readiness, Source, Span};
use logmill_catalog::{Directory, ErrorKind, Result};

use crate::{Calendar, Template, Zone, invalid};

const MARK: &str = "_SUCCESS";
const QUIET: Span = Span::of_micros(5 * Span::MINUTE);

/// What lies on disk or in an object store.
pub trait Files {
    /// The names in a folder, which need not exist.
    fn children(&self, folder: &str) -> Result<Vec<String>>;
    /// The file at a path, or those under it that are not hidden. `None` if nothing is there.
    fn files(&self, path: &str) -> Result<Option<Vec<File>>>;
    fn exists(&self, path: &str) -> Result<bool>;
}

#[derive(Debug, Clone, PartialEq)]
pub struct File {
    pub path: String,
    pub bytes: u64,
    pub modified: i64,
    /// Changes when its content does.
    pub stamp: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Instance {
    pub source: String,
    /// `None` for a source with no time, which has one instance.
    pub period: Option<Range<i64>>,
    pub location: String,
    pub presence: Presence,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Presence {
    Ready(Vec<File>),
    /// Why it is not ready, and when it will be if nothing changes.
    Coming(String, Option<i64>),
    /// Why it cannot be looked at.
    Unknown(String),
    Absent,
}

impl Instance {
    pub fn start(&self) -> Option<i64> {
        self.period.as_ref().map(|period| period.start)
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.presence, Presence::Ready(_))
    }

    /// When it will be ready if nothing changes.
    pub fn ready_at(&self) -> Option<i64> {
        if let Presence::Coming(_, at) = self.presence { at } else { None }
    }

    pub fn files(&self) -> &[File] {
        if let Presence::Ready(files) = &self.presence { files } else { &[] }
    }

    /// For the list of what is missing.
    pub fn shown(&self) -> String {
        match &self.presence {
            Presence::Coming(why, _) | Presence::Unknown(why) => format!("{} ({why})", self.location),
            _ => self.location.clone(),
        }
    }
}

/// A source that is ready for use.
pub(crate) struct Feed<'a> {
    pub name: &'a str,
    pub source: &'a Source,
    pub template: Template,
    pub calendar: Option<Calendar>,
    zone: Zone,
}

impl<'a> Feed<'a> {
    pub fn new(directory: &'a Directory, name: &'a str) -> Result<Feed<'a>> {
        let source = directory.source(name).ok_or_else(|| invalid(format!("source \"{name}\" does not exist")))?;
        let (template, zone) = (Template::parse(&source.template, source.every)?, Zone::named(&source.zone)?);
        Ok(Feed { name, source, template, calendar: source.every.map(|every| Calendar::of_source(every, zone)), zone })
    }

    /// The periods that start within a time, or else the one that holds it.
    pub fn periods(&self, time: Range<i64>, limit: usize) -> Vec<Option<Range<i64>>> {
        let Some(calendar) = &self.calendar else { return vec![None] };
        let first = Some(calendar.ceiling(time.start)).filter(|first| *first < time.end);
        let first = first.unwrap_or_else(|| calendar.floor(time.start));
        calendar.gaps(first..time.end, &[]).take(limit).map(Some).collect()
    }

    /// The starts of the periods that something is named for.
    pub fn arrivals(&self, files: &dyn Files) -> Result<BTreeSet<i64>> {
        let Some(calendar) = &self.calendar else { return Ok(BTreeSet::new()) };
        Ok(self.template.times(files)?.into_iter().map(|wall| calendar.floor(self.zone.instant(wall))).collect())
    }

    /// A store that fails leaves the instance unknown, so that another provider can stand in.
    pub fn instance(&self, period: Option<Range<i64>>, files: &dyn Files, now: i64) -> Result<Instance> {
        let wall = period.as_ref().map(|period| self.zone.wall(period.start));
        let presence = match self.presence(wall, period.as_ref().map(|period| period.end), files, now) {
            Err(error) if error.kind == ErrorKind::Io => Presence::Unknown(error.message),
            presence => presence?,
        };
        Ok(Instance { source: self.name.to_owned(), period, location: self.template.location(wall), presence })
    }

    fn presence(&self, wall: Option<i64>, end: Option<i64>, files: &dyn Files, now: i64) -> Result<Presence> {
        let (mark, quiet) = match &self.source.ready {
            Readiness::Usual => (Some(MARK.to_owned()), Some((QUIET, end))),
            Readiness::File(name) => (Some(Template::parse(name, None)?.location(wall)), None),
            Readiness::Quiet(span) => (None, Some((*span, None))),
            Readiness::Exists => (None, None),
        };
        let is_marked =
            |folder: &str| mark.as_ref().map_or(Ok(false), |mark| files.exists(&format!("{folder}/{mark}")));
        let is_all_marked = self.template.home(wall).map_or(Ok(false), |home| is_marked(&home))?;
        let (mut all, mut is_present, mut waits) = (Vec::new(), is_all_marked, Vec::new());
        for path in self.template.paths(wall, files)? {
            // The mark is looked for first, so that all the files that were written before it are listed.
            let has_mark = is_all_marked || is_marked(&path)?;
            let found = files.files(&path)?;
            let Some(mut found) = found.or(has_mark.then(Vec::new)) else { continue };
            found.retain(|file| mark.as_ref().is_none_or(|mark| !file.path.ends_with(&format!("/{mark}"))));
            let beside =
                path.rsplit_once('/').filter(|_| quiet.is_none() && found.iter().any(|file| file.path == path));
            let is_ready = has_mark
                || self.source.ready == Readiness::Exists
                || beside.map_or(Ok(false), |(folder, _)| is_marked(folder))?;
            let Some(latest) = found.iter().map(|file| file.modified).max().or(is_ready.then_some(0)) else { continue };
            let quiet_at = quiet.map(|(span, over)| (latest + span.length()).max(over.unwrap_or(i64::MIN)));
            waits.extend((!is_ready && quiet_at.is_none_or(|at| at > now)).then_some(quiet_at));
            is_present = true;
            all.extend(found);
        }
        Ok(match waits.into_iter().max() {
            None if is_present => Presence::Ready(all),
            None => Presence::Absent,
            Some(at) => {
                let reasons = [
                    mark.map(|mark| format!("no {mark} file")),
                    at.map(|at| format!("not quiet before {}", self.zone.show(at - at % Span::SECOND))),
                ];
                Presence::Coming(reasons.into_iter().flatten().collect::<Vec<_>>().join(", and "), at)
            }
        })
    }
}
