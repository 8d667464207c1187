//! What has a name and who may use it: roles, schemas, relations and locations.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::db::Transaction;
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
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Role {
    pub superuser: bool,
    pub login: bool,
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

#[derive(Debug, Clone, Default)]
pub struct Directory {
    pub(crate) version: i64,
    objects: BTreeMap<Key, Object>,
    keys: HashMap<Oid, Key>,
}

impl Directory {
    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.objects.get(key)
    }

    pub fn find(&self, oid: Oid) -> Option<(&Key, &Object)> {
        self.objects.get_key_value(self.keys.get(&oid)?)
    }

    pub fn objects(&self) -> impl Iterator<Item = (&Key, &Object)> {
        self.objects.iter()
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

    pub(crate) fn set(&mut self, key: &Key, object: Option<Object>) {
        if let Some(old) = self.objects.remove(key) {
            self.keys.remove(&old.oid);
        }
        if let Some(object) = object {
            self.keys.insert(object.oid, key.clone());
            self.objects.insert(key.clone(), object);
        }
    }

    pub(crate) fn read(tx: &Transaction, version: i64) -> Result<Directory> {
        let mut directory = Directory { version, ..Directory::default() };
        tx.query("objects", &[], |row| {
            let (schema, name) = (row.text(1)?, row.text(2)?);
            let key = match row.text(0)?.as_str() {
                "role" => Key::Role(name),
                "schema" => Key::Schema(name),
                "location" => Key::Location(name),
                _ => Key::Relation(TableName { schema, name }),
            };
            directory.set(&key, Some(row.json(3)?));
            Ok(())
        })?;
        Ok(directory)
    }

    /// Two transactions can each be right alone, as when one drops a schema and the other makes a table in it.
    pub(crate) fn check_references(&self) -> Result<()> {
        for (key, object) in &self.objects {
            let mut needed = [&object.owner].into_iter().chain(object.view.iter().flat_map(|view| view.reads.keys()));
            let has_schema = match key {
                Key::Relation(name) => self.objects.contains_key(&Key::Schema(name.schema.clone())),
                _ => true,
            };
            if !has_schema || !needed.all(|oid| self.keys.contains_key(oid)) {
                return Err(Error::new(ErrorKind::Conflict, format!("{key} needs something that was just dropped")));
            }
        }
        Ok(())
    }
}

impl Key {
    pub fn kind(&self) -> &'static str {
        match self {
            Key::Role(_) => "role",
            Key::Schema(_) => "schema",
            Key::Relation(_) => "relation",
            Key::Location(_) => "location",
        }
    }

    /// Without the schema.
    pub fn name(&self) -> &str {
        match self {
            Key::Role(name) | Key::Schema(name) | Key::Location(name) | Key::Relation(TableName { name, .. }) => name,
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
