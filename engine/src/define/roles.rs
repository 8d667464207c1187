//! `CREATE ROLE`, `ALTER ROLE`, and handing on or dropping what a role owns.

use std::collections::BTreeSet;

use logmill_catalog::{Key, Object, Oid, Privilege, Role};

use super::{check_unreserved, exists, grants};
use crate::password::Verifier;
use crate::session::Caller;
use crate::session::settings::Settings;
use crate::statement::{RoleChange, Target};
use crate::{Error, ErrorKind, Outcome, Result};

pub fn define(caller: &Caller, name: &str, create: bool, changes: Vec<RoleChange>) -> Result<Outcome> {
    let key = if create { Key::Role(name.to_owned()) } else { caller.key(&Target::Role(name.to_owned()))? };
    let mut object = if create {
        caller.rights.require_superuser("create a role")?;
        check_unreserved(&key)?;
        if caller.rights.directory.get(&key).is_some() {
            return Err(exists(&key));
        }
        Object { owner: Oid::ADMIN, role: Some(Role::default()), ..caller.new_object()? }
    } else {
        caller.rights.object(&key)?.clone()
    };
    let (oid, role) = (object.oid, object.role.get_or_insert_default());
    for change in changes {
        if oid != caller.rights.role || !matches!(change, RoleChange::Password(_) | RoleChange::Setting(..)) {
            caller.rights.require_superuser("change more than a role's own password and settings")?;
        }
        match change {
            RoleChange::Superuser(false) | RoleChange::Login(false) if oid == Oid::ADMIN => {
                return Err(Error::new(ErrorKind::Denied, "admin stays a superuser that can log in"));
            }
            RoleChange::Superuser(superuser) => role.superuser = superuser,
            RoleChange::CreatesChannels(creates) => role.creates_channels = creates,
            RoleChange::Login(login) => role.login = login,
            RoleChange::ConnectionLimit(limit) => role.connection_limit = limit,
            RoleChange::Password(password) => {
                role.verifier = password
                    .filter(|password| !password.is_empty())
                    .map(|given| Verifier::stored_for(&given))
                    .transpose()?;
            }
            RoleChange::Setting(None, _) => role.settings.clear(),
            RoleChange::Setting(Some(name), None) => _ = role.settings.remove(&name),
            RoleChange::Setting(Some(name), Some(value)) => {
                if name == "role" {
                    return Err(Error::unsupported("starting a role's sessions as another role"));
                }
                Settings::default().set(&name, &value)?;
                role.settings.insert(name, value);
            }
            RoleChange::MemberOf(_) if !create => return Err(Error::syntax("IN ROLE is for CREATE ROLE: use GRANT")),
            RoleChange::MemberOf(groups) => groups.into_iter().try_for_each(|group| {
                caller.edit(&Key::Role(group), |group| _ = group.grants.insert((oid, Privilege::Member)))
            })?,
        }
    }
    caller.put(&key, Some(object));
    Ok(Outcome::done(if create { "CREATE ROLE" } else { "ALTER ROLE" }))
}

pub fn disown(caller: &Caller, roles: &[String], heir: Option<&str>, cascade: bool) -> Result<Outcome> {
    caller.rights.require_superuser("hand on or drop all that a role owns")?;
    let roles = roles.iter().map(|name| caller.role(name)).collect::<Result<BTreeSet<_>>>()?;
    if roles.contains(&Oid::ADMIN) {
        return Err(Error::sql("2BP01", "what admin owns is needed by the system"));
    }
    let mut owned =
        caller.rights.directory.objects().filter(|(_, object)| roles.contains(&object.owner)).map(|(key, _)| key);
    if let Some(heir) = heir.map(|heir| caller.role(heir)).transpose()? {
        return owned
            .try_for_each(|key| caller.edit(key, |object| object.owner = heir))
            .map(|()| Outcome::done("REASSIGN OWNED"));
    }
    grants::revoke_all(caller, &roles, Some(Privilege::Member))?;
    Ok(Outcome::done("DROP OWNED").with(super::drop::all(caller, owned.cloned().collect(), cascade)?))
}
