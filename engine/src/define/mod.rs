//! Statements that create, change and drop what has a name: tables, views, schemas, roles and their grants.

mod declare;
mod drop;
mod grants;
mod roles;
mod tables;
mod views;

use logmill_catalog::{Key, Object, Oid, TableName};

pub use declare::{UNPLACED, add_column, location, plain_path, retype};
pub use tables::{OWN_PROPERTIES, check_format, redefine};
pub use views::check_dependents;

use crate::bind::Parameters;
use crate::session::Caller;
use crate::statement::{Define, Target};
use crate::{Error, ErrorKind, Notice, Outcome, Result, builtin};

const MAX_COMMENT_BYTES: usize = 64 << 10;

pub fn run(caller: &Caller, statement: Define, parameters: Parameters) -> Result<Outcome> {
    match statement {
        Define::CreateTable { table, if_not_exists, definition } => {
            Ok(tables::create(caller, &table, if_not_exists, definition)?
                .err()
                .unwrap_or(Outcome::done("CREATE TABLE")))
        }
        Define::CreateTableAs { table, if_not_exists, names, definition, query, with_data } => {
            let result = crate::bind::Binder::new(caller, parameters).stored_result(&query, &names)?;
            tables::create_as(caller, &table, if_not_exists, definition, result, with_data)
        }
        Define::SetProperties { table, set, unset } => tables::set_properties(caller, &table, set, &unset),
        Define::CreateAssertion { table, assertion } => tables::create_assertion(caller, &table, assertion),
        Define::DropAssertion { name, table, if_exists } => {
            tables::drop_assertion(caller, &name, table.as_ref(), if_exists)
        }
        Define::CreateView { view, replace, names, query } => views::create(caller, &view, replace, &names, query),
        Define::CreateSchema { name, if_not_exists, owner, comment } => {
            create_schema(caller, name, if_not_exists, owner, comment)
        }
        Define::Drop { noun, objects, if_exists, cascade } => drop::named(caller, noun, &objects, if_exists, cascade),
        Define::Disown { roles, heir, cascade } => roles::disown(caller, &roles, heir.as_deref(), cascade),
        Define::Role { name, create, changes } => roles::define(caller, &name, create, changes),
        Define::Grant(grant) => grants::run(caller, &grant),
        Define::Comment { object, column, text } => comment(caller, &caller.key(&object)?, column, text),
        Define::Owner { tag, object, owner } => {
            let (key, owner) = (caller.key(&object)?, caller.role(&owner)?);
            caller.rights.require_owner(&key)?;
            // A view reads with its owner's rights, so it cannot be handed to a role that has more.
            if !caller.rights.acts_as(owner) {
                return Err(Error::new(ErrorKind::Denied, "must be a member of the role that is to be the owner"));
            }
            caller.edit(&key, |object| object.owner = owner).map(|()| Outcome::done(tag))
        }
    }
}

impl Caller {
    /// Makes, replaces or drops an object in the transaction.
    pub(crate) fn put(&self, key: &Key, object: Option<Object>) {
        self.transaction().draft.set(&self.rights.directory, key.clone(), object);
    }

    pub(crate) fn edit(&self, key: &Key, change: impl FnOnce(&mut Object)) -> Result<()> {
        let edited = self.transaction().draft.object(&self.rights.directory, key).cloned();
        let mut object = edited.ok_or_else(|| Error::missing(key))?;
        change(&mut object);
        self.put(key, Some(object));
        Ok(())
    }

    /// A new object of the current role's.
    pub(crate) fn new_object(&self) -> Result<Object> {
        Ok(Object { oid: self.engine.catalog().reserve_oid()?, owner: self.rights.role, ..Object::default() })
    }

    /// It starts with the grants that `ALTER DEFAULT PRIVILEGES` has set.
    pub(crate) fn new_relation(&self, name: &TableName) -> Result<Object> {
        let holders = [Key::Schema(name.schema.clone()), Key::Role(self.rights.name().to_owned())];
        let defaults =
            holders.iter().filter_map(|key| self.rights.directory.get(key)).flat_map(|holder| &holder.default_grants);
        let grants = defaults
            .filter(|(creator, ..)| *creator == self.rights.role)
            .map(|&(_, role, privilege)| (role, privilege));
        Ok(Object { grants: grants.collect(), ..self.new_object()? })
    }

    fn role(&self, name: &str) -> Result<Oid> {
        match name {
            "current_user" | "current_role" => Ok(self.rights.role),
            "session_user" => Ok(self.backend.handle.role),
            _ => self.rights.role_named(name),
        }
    }

    /// For a target that is one object.
    pub(crate) fn key(&self, target: &Target) -> Result<Key> {
        Ok(match target {
            Target::Relation(name) => Key::Relation(self.stored_relation(name)?),
            Target::View(name) => match Key::Relation(self.stored_relation(name)?) {
                key if self.rights.object(&key)?.view.is_some() => key,
                _ => return Err(Error::sql("42809", format!("\"{name}\" is not a view"))),
            },
            Target::Schema(name) if builtin::is_schema(name) => {
                return Err(Error::new(
                    ErrorKind::Denied,
                    format!("{name} is a system schema, which can only be queried"),
                ));
            }
            Target::Schema(name) | Target::AllIn(name) | Target::Future { schema: Some(name), .. } => {
                Key::Schema(name.clone())
            }
            Target::Role(name) | Target::Future { creator: Some(name), .. } => Key::Role(
                self.rights.directory.find(self.role(name)?).map_or(&**name, |(key, _)| key.name()).to_owned(),
            ),
            Target::Future { .. } => Key::Role(self.rights.name().to_owned()),
            Target::Source(name) => Key::Source(name.clone()),
            Target::Channel(name) => Key::Channel(name.clone()),
            Target::Pipeline(name) => Key::Pipeline(name.clone()),
            Target::Location(path) => Key::Location(grants::location(self, path)?),
        })
    }
}

/// `IF EXISTS` and `IF NOT EXISTS` turn an error into a notice.
pub fn skipped(allowed: bool, tag: &str, error: Error) -> Result<Outcome> {
    if allowed { Ok(Outcome::done(tag).with([Notice::info(format!("{error}, skipping"))])) } else { Err(error) }
}

pub fn exists(key: &Key) -> Error {
    let kind = match key {
        Key::Relation(_) => ErrorKind::Duplicate,
        Key::Schema(_) => ErrorKind::Sql("42P06"),
        _ => ErrorKind::Sql("42710"),
    };
    Error::new(kind, format!("{key} already exists"))
}

fn create_schema(
    caller: &Caller,
    name: String,
    if_not_exists: bool,
    owner: Option<String>,
    comment: Option<String>,
) -> Result<Outcome> {
    caller.rights.require_superuser("create a schema")?;
    let (is_builtin, key) = (builtin::is_schema(&name), Key::Schema(name));
    if is_builtin || caller.rights.directory.get(&key).is_some() {
        return skipped(if_not_exists, "CREATE SCHEMA", exists(&key));
    }
    check_unreserved(&key)?;
    let owner = owner.map_or(Ok(caller.rights.role), |owner| caller.role(&owner))?;
    caller.put(&key, Some(Object { owner, comment, ..caller.new_object()? }));
    Ok(Outcome::done("CREATE SCHEMA"))
}

fn check_unreserved(key: &Key) -> Result<()> {
    let words = ["public", "none", "current_user", "current_role", "session_user", crate::upkeep::ROLE];
    match key.name().starts_with("pg_") || (matches!(key, Key::Role(_)) && words.contains(&key.name())) {
        true => Err(Error::sql("42939", format!("the name of {key} is reserved"))),
        false => Ok(()),
    }
}

fn comment(caller: &Caller, key: &Key, column: Option<String>, text: Option<String>) -> Result<Outcome> {
    let object = caller.rights.require_owner(key)?;
    if text.as_ref().is_some_and(|text| text.len() > MAX_COMMENT_BYTES) {
        return Err(Error::new(ErrorKind::Limit, "a comment can have at most 64 KiB"));
    }
    if let (Some(column), Key::Relation(name)) = (&column, key)
        && !crate::bind::columns_of(caller, name, object)?.iter().any(|known| known.name == *column)
    {
        return Err(Error::new(ErrorKind::UndefinedColumn, format!("column \"{column}\" of {key} does not exist")));
    }
    caller.edit(key, |object| match (column, text) {
        (None, text) => object.comment = text,
        (Some(column), Some(text)) => _ = object.column_comments.insert(column, text),
        (Some(column), None) => _ = object.column_comments.remove(&column),
    })?;
    Ok(Outcome::done("COMMENT"))
}

/// Keeps a column's comment with it when it is renamed, and drops it with it.
pub fn move_comment(caller: &Caller, table: &TableName, from: &str, to: Option<&String>) -> Result<()> {
    caller.edit(&Key::Relation(table.clone()), |object| {
        let comment = object.column_comments.remove(from);
        object.column_comments.extend(to.cloned().zip(comment));
    })
}
