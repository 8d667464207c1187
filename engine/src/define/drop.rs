//! `DROP` of all that has a name, and of what depends on them.

use std::collections::BTreeSet;

use logmill_catalog::{Key, Object, Oid};

use super::skipped;
use crate::access::noun;
use crate::reply::listed;
use crate::session::Caller;
use crate::statement::Target;
use crate::{Error, ErrorKind, Notice, Outcome, Result, assertion};

const MAX_LISTED: usize = 10;

pub fn named(caller: &Caller, wanted: &str, targets: &[Target], if_exists: bool, cascade: bool) -> Result<Outcome> {
    let (mut keys, mut outcome) = (BTreeSet::new(), Outcome::done(format!("DROP {wanted}")));
    for target in targets {
        let (key, object) = match caller.key(target).and_then(|key| Ok((key.clone(), caller.rights.object(&key)?))) {
            Err(error)
                if matches!(
                    error.kind,
                    ErrorKind::UndefinedTable | ErrorKind::UndefinedObject | ErrorKind::Sql("3F000")
                ) =>
            {
                outcome.notices.extend(skipped(if_exists, "", error)?.notices);
                continue;
            }
            found => found?,
        };
        if !noun(&key, object).eq_ignore_ascii_case(wanted) {
            return Err(Error::sql("42809", format!("\"{}\" is not a {}", key.name(), wanted.to_lowercase())));
        }
        match &key {
            Key::Role(_) => check_role(caller, object)?,
            Key::Relation(name) if caller.rights.require_owner(&Key::Schema(name.schema.clone())).is_ok() => {}
            _ => _ = caller.rights.require_owner(&key)?,
        }
        keys.insert(key);
    }
    Ok(outcome.with(all(caller, keys, cascade)?))
}

fn check_role(caller: &Caller, role: &Object) -> Result<()> {
    caller.rights.require_superuser("drop a role")?;
    match [Oid::ADMIN, caller.rights.role, caller.backend.handle.role].contains(&role.oid) {
        true => Err(Error::sql("55006", "neither admin nor the current role can be dropped")),
        false => Ok(()),
    }
}

/// The caller has checked the rights to `keys`.
pub fn all(caller: &Caller, mut keys: BTreeSet<Key>, cascade: bool) -> Result<Option<Notice>> {
    let (directory, mut others) = (&caller.rights.directory, Vec::new());
    let oids = |keys: &BTreeSet<Key>| -> BTreeSet<Oid> {
        keys.iter().filter_map(|key| Some(directory.get(key)?.oid)).collect()
    };
    loop {
        let doomed = oids(&keys);
        let depends = |(key, object): &(&Key, &Object)| {
            matches!(key, Key::Relation(name) if keys.contains(&Key::Schema(name.schema.clone())))
                || object.view.as_ref().is_some_and(|view| view.reads.keys().any(|read| doomed.contains(read)))
                || object
                    .pipeline
                    .iter()
                    .flat_map(|own| own.sources())
                    .any(|name| keys.contains(&Key::Source(name.clone())))
                || doomed.contains(&object.owner)
        };
        let more: Vec<_> = directory.objects().filter(|(key, _)| !keys.contains(key)).filter(depends).collect();
        if more.is_empty() {
            break;
        }
        others.extend(more.iter().map(|(key, object)| format!("{} {}", noun(key, object), key.name())));
        if let Some(first) = keys.first().filter(|first| !cascade || matches!(first, Key::Role(_))) {
            let way_out =
                if matches!(first, Key::Role(_)) { "use REASSIGN OWNED or DROP OWNED" } else { "add CASCADE" };
            let others = listed(&others, MAX_LISTED, ", ");
            return Err(Error::sql(
                "2BP01",
                format!("cannot drop {first} because other objects depend on it ({others}): {way_out}"),
            ));
        }
        keys.extend(more.into_iter().map(|(key, _)| key.clone()));
    }
    check_unread(caller, &keys)?;
    crate::pipeline::before_drop(caller, &keys, cascade)?;
    super::grants::revoke_all(caller, &oids(&keys), None)?;
    for key in &keys {
        if let Key::Relation(name) = key
            && caller.rights.object(key)?.view.is_none()
        {
            let base = caller.take_turn(name)?.ok_or_else(|| Error::no_table(name))?;
            caller.transaction().draft.drop_table(&base);
        }
        caller.put(key, None);
    }
    Ok((!others.is_empty()).then(|| Notice::info(format!("drop cascades to {}", listed(&others, MAX_LISTED, ", ")))))
}

/// Dropping a relation that another's assertion reads would fail all of that other's loads.
fn check_unread(caller: &Caller, dropped: &BTreeSet<Key>) -> Result<()> {
    if !dropped.iter().any(|key| matches!(key, Key::Relation(_))) {
        return Ok(());
    }
    for table in caller.definitions()?.iter().filter(|table| !dropped.contains(&Key::Relation(table.name.clone()))) {
        for assertion in &table.settings.assertions {
            let owner = caller.as_owner_of(&table.name)?;
            let mut read = assertion::tables_read(assertion)?.into_iter().filter_map(|name| owner.find(&name).ok()?);
            if let Some(needed) = read.find(|name| dropped.contains(&Key::Relation(name.clone()))) {
                let message = format!(
                    "assertion \"{}\" on {} reads {needed}: drop the assertion first",
                    assertion.name, table.name
                );
                return Err(Error::sql("2BP01", message));
            }
        }
    }
    Ok(())
}
