//! `CREATE VIEW`. A view is kept as its query's text, and bound anew by each statement that reads it.

use logmill_catalog::{Key, Object, TableName, View};

use super::exists;
use crate::bind::{self, Binder, Parameters};
use crate::session::Caller;
use crate::statement::{Name, parse_query};
use crate::{Error, Outcome, Result};

pub fn create(caller: &Caller, name: &Name, replace: bool, names: &[String], query: String) -> Result<Outcome> {
    let name = caller.place(name)?;
    let key = Key::Relation(name.clone());
    let mut binder = Binder::new(caller, Parameters::none());
    let shown = binder.stored_result(&*parse_query(&query)?, names)?.columns;
    let columns = shown.iter().map(|column| column.name.clone()).collect();
    let view = View { query, columns, search_path: caller.search_path(), reads: binder.relations_named };
    let object = match caller.rights.directory.get(&key) {
        None => caller.new_relation(&name)?,
        Some(old) if replace && old.view.is_some() => {
            caller.rights.require_owner(&key)?;
            // Those who read it were granted these columns. A view that no longer binds has none to keep.
            let before = bind::columns_of(caller, &name, old).unwrap_or_default();
            let same = |(old, new): (&crate::Column, &crate::Column)| old.name == new.name && old.kind.is(&new.kind);
            if before.len() > shown.len() || !before.iter().zip(&shown).all(same) {
                return Err(Error::sql("42P16", "a new definition of a view can only add columns at the end"));
            }
            old.clone()
        }
        Some(_) => return Err(exists(&key)),
    };
    let object = Object { view: Some(view), ..object };
    caller.put(&key, Some(object.clone()));
    // This finds a view that now reads itself.
    bind::columns_of(&caller.refreshed()?, &name, &object).map(|_| Outcome::done("CREATE VIEW"))
}

/// Refuses a change to a table's columns that leaves a view on it unreadable.
pub fn check_dependents(caller: &Caller, table: &TableName) -> Result<()> {
    let oid = caller.rights.object(&Key::Relation(table.clone()))?.oid;
    let dependents = caller
        .rights
        .directory
        .relations()
        .filter(|(_, object)| object.view.as_ref().is_some_and(|view| view.reads.contains_key(&oid)));
    dependents.into_iter().try_for_each(|(name, object)| match bind::columns_of(caller, name, object) {
        Err(error) if error.kind != crate::ErrorKind::Denied => {
            Err(Error::sql("2BP01", format!("view {name} would no longer run, so drop it first: {error}")))
        }
        _ => Ok(()),
    })
}
