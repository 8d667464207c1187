//! What has a name and who may use it: roles, schemas, relations, locations, sources, channels and pipelines.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rpds::{HashTrieMapSync, RedBlackTreeMapSync, RedBlackTreeSetSync};
use serde::{Deserialize, Serialize};

use crate::db::{Row, Transaction};
use crate::pipeline::{Channel, Event, Pipeline, Source};
use crate::{Error, ErrorKind, Options, Result, TableId, TableName, Value};

/// PostgreSQL's id of an object. It never changes and is never used again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Oid(pub u32);

impl Oid {
    /// Stands for every role.
    pub const PUBLIC: Oid = Oid(0);
    pub const ADMIN: Oid = Oid(10);
    /// Users' objects come after it.
    pub const DATABASE: Oid = Oid(16_384);

    pub fn table(self) -> TableId {
        TableId(i64::from(self.0) - i64::from(Oid::DATABASE.0))
    }
}

impl TableId {
    pub fn oid(self) -> Oid {
        Oid(Oid::DATABASE.0 + self.0 as u32)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    Role(String),
    Schema(String),
    /// A table or a view.
    Relation(TableName),
    /// A folder or file of the server, with its links resolved, or the start of a URL.
    Location(String),
    Source(String),
    Channel(String),
    /// With its bundle and a dot in front, if it is in one.
    Pipeline(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Privilege {
    Insert,
    Select,
    Delete,
    Truncate,
    Usage,
    Create,
    Read,
    Write,
    /// On a role: to have its privileges.
    Member,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Object {
    pub oid: Oid,
    pub owner: Oid,
    pub grants: BTreeSet<(Oid, Privilege)>,
    /// On a schema or role: each creator, grantee and privilege that new relations start with.
    pub default_grants: BTreeSet<(Oid, Oid, Privilege)>,
    pub comment: Option<String>,
    pub column_comments: BTreeMap<String, String>,
    pub role: Option<Role>,
    pub view: Option<View>,
    pub source: Option<Box<Source>>,
    pub channel: Option<Box<Channel>>,
    pub pipeline: Option<Box<Pipeline>>,
    /// On a pipeline or table: the channels that are told, and of what.
    pub notify: BTreeMap<String, BTreeSet<Event>>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Role {
    pub superuser: bool,
    pub login: bool,
    pub creates_channels: bool,
    pub connection_limit: Option<u32>,
    pub verifier: Option<String>,
    /// The verifier of the password last taken from the server's configuration, to tell when that changes.
    pub configured: Option<String>,
    /// What its sessions start with.
    pub settings: Options,
}

/// Leaves out the verifier.
impl fmt::Debug for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Role").field("superuser", &self.superuser).finish_non_exhaustive()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub query: String,
    pub columns: Vec<String>,
    pub search_path: Vec<String>,
    /// The relations that it names, and the columns that they had. It sees no later one, which could change its meaning.
    pub reads: BTreeMap<Oid, Vec<String>>,
}

/// A clone shares all that neither changes.
#[derive(Debug, Clone, Default)]
pub struct Directory {
    pub(crate) version: i64,
    objects: RedBlackTreeMapSync<Key, Object>,
    keys: HashTrieMapSync<Oid, Key>,
    /// Each table, with whether it is written or else read, and the pipeline that does so.
    uses: RedBlackTreeSetSync<(TableName, bool, Oid)>,
}

/// A pipeline, with its name and its object.
pub type Declared<'a> = (&'a str, &'a Object, &'a Pipeline);

fn declared<'a>((key, object): (&'a Key, &'a Object)) -> Option<Declared<'a>> {
    Some((key.name(), object, object.pipeline.as_ref()?))
}

impl Directory {
    /// A process that is further behind reads the whole directory again.
    pub(crate) const KEPT_VERSIONS: i64 = 1000;

    /// Goes up with every change.
    pub fn version(&self) -> i64 {
        self.version
    }

    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.objects.get(key)
    }

    pub fn find(&self, oid: Oid) -> Option<(&Key, &Object)> {
        self.objects.get_key_value(self.keys.get(&oid)?)
    }

    pub fn objects(&self) -> impl Iterator<Item = (&Key, &Object)> {
        self.objects.iter()
    }

    /// Those of one kind, such as `Key::Schema`.
    pub fn all(&self, kind: fn(String) -> Key) -> impl Iterator<Item = (&Key, &Object)> {
        let wanted = kind(String::new()).kind();
        self.objects.range(kind(String::new())..).take_while(move |(key, _)| key.kind() == wanted)
    }

    pub fn roles(&self) -> impl Iterator<Item = (&str, &Object, &Role)> {
        self.objects.iter().map_while(|(key, object)| Some((key.name(), object, object.role.as_ref()?)))
    }

    pub fn relations(&self) -> impl Iterator<Item = (&TableName, &Object)> {
        self.objects.iter().filter_map(|(key, object)| match key {
            Key::Relation(name) => Some((name, object)),
            _ => None,
        })
    }

    pub fn tables(&self) -> impl Iterator<Item = (&TableName, &Object)> {
        self.relations().filter(|(_, object)| object.view.is_none())
    }

    pub fn source(&self, name: &str) -> Option<&Source> {
        self.get(&Key::Source(name.to_owned()))?.source.as_deref()
    }

    pub fn pipeline(&self, oid: Oid) -> Option<Declared<'_>> {
        declared(self.find(oid)?)
    }

    pub fn pipelines(&self) -> impl Iterator<Item = Declared<'_>> {
        self.all(Key::Pipeline).filter_map(declared)
    }

    pub fn readers(&self, table: &TableName) -> impl Iterator<Item = Declared<'_>> + use<'_> {
        self.users(table, false)
    }

    pub fn writers(&self, table: &TableName) -> impl Iterator<Item = Declared<'_>> + use<'_> {
        self.users(table, true)
    }

    fn users(&self, table: &TableName, writes: bool) -> impl Iterator<Item = Declared<'_>> + use<'_> {
        let all = self.uses.range((table.clone(), writes, Oid(0))..=(table.clone(), writes, Oid(u32::MAX)));
        all.filter_map(|(.., pipeline)| self.pipeline(*pipeline))
    }

    pub(crate) fn set(&mut self, key: &Key, object: Option<Object>) {
        if let Some(old) = self.objects.get(key) {
            self.keys.remove_mut(&old.oid);
            old.uses().for_each(|each| _ = self.uses.remove_mut(&each));
            self.objects.remove_mut(key);
        }
        if let Some(object) = object {
            self.keys.insert_mut(object.oid, key.clone());
            object.uses().for_each(|each| self.uses.insert_mut(each));
            self.objects.insert_mut(key.clone(), object);
        }
    }

    /// Reads only what has changed since a `known` one, if it can.
    pub(crate) fn read(tx: &Transaction, version: i64, known: Option<&Directory>) -> Result<Directory> {
        let known = known.filter(|known| (0..Self::KEPT_VERSIONS).contains(&(version - known.version)));
        let mut directory = Directory { version, ..known.cloned().unwrap_or_default() };
        let take = |row: Row| {
            let (schema, name) = (row.text(1)?, row.text(2)?);
            let key = match row.text(0)?.as_str() {
                "role" => Key::Role(name),
                "schema" => Key::Schema(name),
                "location" => Key::Location(name),
                "source" => Key::Source(name),
                "channel" => Key::Channel(name),
                "pipeline" => Key::Pipeline(name),
                _ => Key::Relation(TableName { schema, name }),
            };
            directory.set(&key, row.optional_text(3)?.map(|_| row.json(3)).transpose()?);
            Ok(())
        };
        match known {
            Some(known) => tx.query("changed_objects", &[known.version.into()], take)?,
            None => tx.query("objects", &[], take)?,
        };
        Ok(directory)
    }

    /// Two transactions can each be right alone, as when one drops a schema and the other makes a table in it.
    pub(crate) fn check_references(&self, (key, object): (&Key, &Object)) -> Result<()> {
        let mut oids = [&object.owner].into_iter().chain(object.view.iter().flat_map(|view| view.reads.keys()));
        let schema = if let Key::Relation(name) = key { Some(Key::Schema(name.schema.clone())) } else { None };
        let sources = object.pipeline.iter().flat_map(|pipeline| pipeline.sources()).cloned().map(Key::Source);
        let mut keys = schema.into_iter().chain(sources).chain(object.notify.keys().cloned().map(Key::Channel));
        match oids.all(|oid| self.keys.contains_key(oid)) && keys.all(|key| self.objects.contains_key(&key)) {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Conflict, format!("{key} needs something that was just dropped"))),
        }
    }
}

impl Object {
    fn uses(&self) -> impl Iterator<Item = (TableName, bool, Oid)> {
        let both = self.pipeline.iter().flat_map(|pipeline| [(&pipeline.reads, false), (&pipeline.writes, true)]);
        both.flat_map(move |(tables, writes)| tables.iter().map(move |table| (table.clone(), writes, self.oid)))
    }
}

impl Key {
    pub fn kind(&self) -> &'static str {
        match self {
            Key::Role(_) => "role",
            Key::Schema(_) => "schema",
            Key::Relation(_) => "relation",
            Key::Location(_) => "location",
            Key::Source(_) => "source",
            Key::Channel(_) => "channel",
            Key::Pipeline(_) => "pipeline",
        }
    }

    /// Without the schema.
    pub fn name(&self) -> &str {
        match self {
            Key::Role(name) | Key::Schema(name) | Key::Location(name) | Key::Relation(TableName { name, .. }) => name,
            Key::Source(name) | Key::Channel(name) | Key::Pipeline(name) => name,
        }
    }

    pub(crate) fn row(&self) -> Vec<Value> {
        let schema = if let Key::Relation(name) = self { &name.schema } else { "" };
        vec![self.kind().into(), schema.into(), self.name().into()]
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Key::Relation(name) => write!(f, "relation \"{name}\""),
            _ => write!(f, "{} \"{}\"", self.kind(), self.name()),
        }
    }
}

impl fmt::Display for Privilege {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}
