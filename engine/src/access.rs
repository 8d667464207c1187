//! What a role may do, and which relation a name means to it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use logmill_catalog::{Directory, Key, Object, Oid, Privilege, TableName};
use logmill_ingest::Reach;

use crate::session::Caller;
use crate::statement::Name;
use crate::{Engine, Error, ErrorKind, Result, builtin};

pub const RELATION_PRIVILEGES: [Privilege; 4] =
    [Privilege::Insert, Privilege::Select, Privilege::Delete, Privilege::Truncate];
pub const SCHEMA_PRIVILEGES: [Privilege; 2] = [Privilege::Usage, Privilege::Create];

#[derive(Clone)]
pub struct Rights {
    pub directory: Arc<Directory>,
    pub role: Oid,
    pub superuser: bool,
    /// The role itself, those that it is a member of, and PUBLIC.
    roles: BTreeSet<Oid>,
}

impl Rights {
    pub fn of(directory: Arc<Directory>, role: Oid) -> Rights {
        let superuser =
            directory.find(role).and_then(|(_, object)| object.role.as_ref()).is_some_and(|role| role.superuser);
        let (mut roles, mut unvisited) = (BTreeSet::from([Oid::PUBLIC, role]), vec![role]);
        while let Some(member) = unvisited.pop() {
            let groups = directory.roles().filter(|(_, group, _)| group.grants.contains(&(member, Privilege::Member)));
            unvisited.extend(groups.map(|(_, group, _)| group.oid).filter(|group| roles.insert(*group)));
        }
        Rights { directory, role, superuser, roles }
    }

    pub fn name(&self) -> &str {
        self.directory.find(self.role).map_or("", |(key, _)| key.name())
    }

    pub fn acts_as(&self, role: Oid) -> bool {
        self.superuser || self.is_member(role)
    }

    pub fn is_member(&self, role: Oid) -> bool {
        self.roles.contains(&role)
    }

    pub fn has(&self, object: &Object, privilege: Privilege) -> bool {
        self.acts_as(object.owner) || self.roles.iter().any(|role| object.grants.contains(&(*role, privilege)))
    }

    /// A column's name can come from a log, so a role is shown only the relations that it has some right to.
    pub fn sees(&self, name: &TableName, object: &Object) -> bool {
        self.uses(&name.schema) && RELATION_PRIVILEGES.iter().any(|privilege| self.has(object, *privilege))
    }

    pub fn reads(&self, name: &TableName, object: &Object) -> bool {
        self.uses(&name.schema) && self.has(object, Privilege::Select)
    }

    pub fn uses(&self, schema: &str) -> bool {
        let stored = self.directory.get(&Key::Schema(schema.to_owned()));
        stored.map_or_else(|| builtin::is_schema(schema), |schema| self.has(schema, Privilege::Usage))
    }

    /// Hive's `default` is `public`, unless a schema has that name.
    pub fn schema_named(&self, name: &str) -> String {
        let is_alias =
            name == crate::hive::DEFAULT_DATABASE && self.directory.get(&Key::Schema(name.to_owned())).is_none();
        if is_alias { TableName::DEFAULT_SCHEMA } else { name }.to_owned()
    }

    pub fn object(&self, key: &Key) -> Result<&Object> {
        self.directory.get(key).ok_or_else(|| Error::missing(key))
    }

    pub fn role_named(&self, name: &str) -> Result<Oid> {
        Ok(self.object(&Key::Role(name.to_owned()))?.oid)
    }

    pub fn require(&self, key: &Key, privilege: Privilege) -> Result<&Object> {
        let object = self.object(key)?;
        self.has(object, privilege).then_some(object).ok_or_else(|| {
            Error::new(ErrorKind::Denied, format!("permission denied for {} {}", noun(key, object), key.name()))
        })
    }

    pub fn require_owner(&self, key: &Key) -> Result<&Object> {
        let object = self.object(key)?;
        self.acts_as(object.owner).then_some(object).ok_or_else(|| {
            Error::new(ErrorKind::Denied, format!("must be owner of {} {}", noun(key, object), key.name()))
        })
    }

    pub fn require_superuser(&self, to: &str) -> Result<()> {
        self.superuser.then_some(()).ok_or_else(|| Error::new(ErrorKind::Denied, format!("must be superuser to {to}")))
    }

    /// The server's files that the role may read, or write.
    pub fn reach(&self, engine: &Engine, privilege: Privilege) -> Reach {
        let granted = self.directory.all(Key::Location).filter(|(_, object)| self.has(object, privilege));
        let roots = match privilege {
            Privilege::Read if self.superuser => None,
            // Nobody writes over the metastore or a data file.
            _ if self.superuser => Some(vec![PathBuf::new()]),
            _ => Some(granted.map(|(key, _)| PathBuf::from(key.name())).collect()),
        };
        let catalog = engine.catalog();
        Reach::new(roots, [engine.home().to_owned(), catalog.warehouse().location().into()], catalog.stores().clone())
    }

    /// The relation that a name means, stored or built in. Only those that `counts` are looked at.
    pub fn find(&self, name: &Name, path: &[String], counts: impl Fn(&Object) -> bool) -> Result<Option<TableName>> {
        let named = |schema: &str| {
            let full = TableName { schema: schema.to_owned(), name: name.name.clone() };
            let stored = self.directory.get(&Key::Relation(full.clone()));
            stored.map_or_else(|| builtin::exists(&full), &counts).then_some(full)
        };
        match &name.schema.as_ref().map(|schema| self.schema_named(schema)) {
            Some(schema) if self.directory.get(&Key::Schema(schema.clone())).is_some() => {
                self.require(&Key::Schema(schema.clone()), Privilege::Usage).map(|_| named(schema))
            }
            Some(schema) => Ok(named(schema)),
            None => Ok([builtin::PG_CATALOG].into_iter().chain(path.iter().map(String::as_str)).find_map(named)),
        }
    }
}

pub fn noun(key: &Key, object: &Object) -> &'static str {
    match key {
        Key::Relation(_) if object.view.is_some() => "view",
        Key::Relation(_) => "table",
        _ => key.kind(),
    }
}

/// What a statement needs of its table.
#[derive(Clone, Copy)]
pub enum Need {
    Privilege(Privilege),
    Owner,
    /// To own it, and that its files are logmill's.
    Managed,
}

impl Caller {
    /// The schemas of `search_path` that exist and that the role may use.
    pub fn search_path(&self) -> Vec<String> {
        let named =
            self.settings.search_path.iter().map(|name| if name == "$user" { self.rights.name() } else { name });
        named.filter(|schema| self.rights.uses(schema)).map(str::to_owned).collect()
    }

    /// The stored schemas that the role may use.
    pub fn schemas(&self) -> impl Iterator<Item = (&str, &Object)> {
        let stored = self.rights.directory.all(Key::Schema).filter(|(key, _)| self.rights.uses(key.name()));
        stored.map(|(key, object)| (key.name(), object))
    }

    pub fn usable_schema(&self, name: &str) -> Result<String> {
        let schema = self.rights.schema_named(name);
        if !builtin::is_schema(&schema) {
            self.rights.require(&Key::Schema(schema.clone()), Privilege::Usage)?;
        }
        Ok(schema)
    }

    pub fn find(&self, name: &Name) -> Result<Option<TableName>> {
        self.rights.find(name, &self.search_path(), |_| true)
    }

    /// A stored table or view.
    pub fn stored_relation(&self, name: &Name) -> Result<TableName> {
        let found = self.find(name)?.ok_or_else(|| Error::no_table(name))?;
        if builtin::is_schema(&found.schema) {
            let message = format!("{found} is a system table, which can only be queried");
            return Err(Error::new(ErrorKind::InvalidStatement, message));
        }
        Ok(found)
    }

    /// A stored table, to change or check.
    pub fn resolve(&self, name: &Name, need: Need) -> Result<TableName> {
        self.stored_relation(name).and_then(|found| self.check(&found, need).map(|()| found))
    }

    pub fn check(&self, table: &TableName, need: Need) -> Result<()> {
        let key = Key::Relation(table.clone());
        let object = match need {
            Need::Privilege(privilege) => self.rights.require(&key, privilege)?,
            Need::Owner | Need::Managed => self.rights.require_owner(&key)?,
        };
        if object.view.is_some() {
            return Err(Error::sql("42809", format!("\"{table}\" is not a table")));
        }
        let changes_rows = matches!(
            need,
            Need::Managed | Need::Privilege(Privilege::Insert | Privilege::Delete | Privilege::Truncate)
        );
        if changes_rows && self.is_external(table)? {
            let message = format!(
                "{table} is an external table, whose files logmill only reads: INSERT … SELECT copies its rows into a managed one"
            );
            return Err(Error::sql("42809", message));
        }
        Ok(())
    }

    fn is_external(&self, table: &TableName) -> Result<bool> {
        let own = self.transaction().draft.table(table).map(|own| own.is_some_and(|own| own.table.is_external()));
        Ok(own.map_or_else(|| self.engine.catalog().read(|reader| reader.is_external(table)), Ok)?)
    }

    /// Where a new relation of this name goes.
    pub fn place(&self, name: &Name) -> Result<TableName> {
        let schema = name
            .schema
            .as_ref()
            .map(|schema| self.rights.schema_named(schema))
            .or_else(|| self.search_path().into_iter().next());
        let schema = schema.ok_or_else(|| Error::sql("3F000", "no schema has been selected to create in"))?;
        if builtin::is_schema(&schema) {
            return Err(Error::new(
                ErrorKind::Denied,
                format!("{schema} is a system schema, which can only be queried"),
            ));
        }
        self.rights.require(&Key::Schema(schema.clone()), Privilege::Create)?;
        Ok(TableName { schema, name: name.name.clone() })
    }

    pub fn reach(&self, privilege: Privilege) -> Reach {
        self.rights.reach(&self.engine, privilege)
    }
}
