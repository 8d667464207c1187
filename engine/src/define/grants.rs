//! `GRANT`, `REVOKE` and `ALTER DEFAULT PRIVILEGES`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use logmill_catalog::{Context, Key, Object, Oid, Privilege};
use logmill_storage::is_url;

use crate::access::Rights;
use crate::session::Caller;
use crate::statement::{Grant, Target};
use crate::{Error, ErrorKind, Notice, Outcome, Result};

pub fn run(caller: &Caller, grant: &Grant) -> Result<Outcome> {
    let grantee = |name: &String| if name == "public" { Ok(Oid::PUBLIC) } else { caller.role(name) };
    let roles = grant.roles.iter().map(grantee).collect::<Result<Vec<_>>>()?;
    let pairs = || roles.iter().flat_map(|role| grant.privileges.iter().map(move |privilege| (*role, *privilege)));
    let is_granted = |key: &Key| {
        caller.rights.directory.get(key).is_some_and(|object| pairs().any(|pair| object.grants.contains(&pair)))
    };
    let mut outcome = Outcome::done(grant.tag);
    for target in &grant.objects {
        let key = caller.key(target)?;
        let keys = match target {
            Target::AllIn(schema) => {
                caller.rights.require(&key, Privilege::Usage)?;
                let relations = caller.rights.directory.relations().filter(|(name, _)| name.schema == *schema);
                relations.map(|(name, _)| Key::Relation(name.clone())).collect()
            }
            Target::Future { creator, .. } => {
                let creator = creator.as_ref().map_or(Ok(caller.rights.role), |creator| caller.role(creator))?;
                if !caller.rights.acts_as(creator) {
                    return Err(Error::new(
                        ErrorKind::Denied,
                        "permission denied to change another role's default privileges",
                    ));
                }
                let triples = pairs().map(|(role, privilege)| (creator, role, privilege));
                caller.edit(&key, |object| apply(&mut object.default_grants, triples, grant.revoke))?;
                continue;
            }
            _ => vec![key],
        };
        for key in keys {
            match &key {
                Key::Role(_) => check_membership(caller, &key, &roles, grant.revoke)?,
                Key::Location(path) if grant.revoke && !is_granted(&key) => {
                    let message = format!(
                        "nothing was revoked, as no such grant is on {path} itself: system.locations lists them"
                    );
                    outcome.notices.push(Notice::warning(message));
                    continue;
                }
                Key::Location(_) if caller.transaction().draft.object(&caller.rights.directory, &key).is_some() => {}
                Key::Location(_) => caller.put(&key, Some(Object { owner: Oid::ADMIN, ..caller.new_object()? })),
                _ => _ = caller.rights.require_owner(&key)?,
            }
            caller.edit(&key, |object| apply(&mut object.grants, pairs(), grant.revoke))?;
        }
    }
    Ok(outcome)
}

fn apply<T: Ord>(grants: &mut BTreeSet<T>, changed: impl Iterator<Item = T>, revoke: bool) {
    changed.for_each(|each| _ = if revoke { grants.remove(&each) } else { grants.insert(each) });
}

fn check_membership(caller: &Caller, group: &Key, members: &[Oid], revoke: bool) -> Result<()> {
    caller.rights.require_superuser("grant or revoke a role")?;
    let above = Rights::of(caller.rights.directory.clone(), caller.rights.object(group)?.oid);
    match !revoke && members.iter().any(|member| above.is_member(*member)) {
        true => {
            Err(Error::sql("0LP01", format!("{group} cannot have PUBLIC, itself or one of its own groups as a member")))
        }
        false => Ok(()),
    }
}

/// A grant is on the place that a path leads to now, so changing a link later does not move it.
pub fn location(caller: &Caller, path: &str) -> Result<String> {
    caller.rights.require_superuser("grant or revoke a location")?;
    if is_url(path) {
        return super::location(caller, path);
    }
    let plain = Path::new(path).components().collect::<PathBuf>().to_string_lossy().into_owned();
    if caller.rights.directory.get(&Key::Location(plain.clone())).is_some() {
        return Ok(plain);
    }
    if !path.starts_with('/') {
        return Err(Error::new(ErrorKind::InvalidOption, format!("a location must be an absolute path, not '{path}'")));
    }
    Ok(Path::new(path).canonicalize().cannot("find", Path::new(path))?.to_string_lossy().into_owned())
}

/// Takes back everything that was granted to the roles, but for what they `keep`.
pub fn revoke_all(caller: &Caller, roles: &BTreeSet<Oid>, keep: Option<Privilege>) -> Result<()> {
    let mentions = |object: &Object| {
        object.grants.iter().any(|(role, _)| roles.contains(role))
            || object.default_grants.iter().any(|(creator, role, _)| roles.contains(creator) || roles.contains(role))
    };
    caller.rights.directory.objects().filter(|(_, object)| mentions(object)).try_for_each(|(key, _)| {
        caller.edit(key, |object| {
            object.grants.retain(|(role, privilege)| !roles.contains(role) || keep == Some(*privilege));
            object.default_grants.retain(|(creator, role, _)| !roles.contains(creator) && !roles.contains(role));
        })
    })
}
