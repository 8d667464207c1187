//! What a session is, what it may do, and what it may do to others.

use std::time::Duration;

use logmill_catalog::{Key, Oid, Privilege};

use super::catalog::{relation_oid, role_oid, schema_oid};
use super::kinds::*;
use super::{Call, Function, Nature, Table};
use crate::access::Rights;
use crate::bind::{Binder, Coercion, Typed};
use crate::session::Handle;
use crate::{DATABASE, Error, ErrorKind, Result, SERVER_VERSION, Type, builtin};

pub fn add(table: &mut Table) {
    table.add_rule(
        "has_table_privilege has_any_column_privilege has_column_privilege has_schema_privilege has_database_privilege pg_has_role",
        privilege,
    );
    #[cfg(test)]
    functions! { table, call, out; "panic"(n: i32) -> i32 = [n][n as usize + 1]; }
    functions! { table, call, out;
        "version"() -> Text = format!("PostgreSQL {SERVER_VERSION} on {}-{}, 64-bit", std::env::consts::ARCH, std::env::consts::OS);
        "current_database current_catalog"() -> Name = DATABASE;
        Session "current_user current_role user"() -> Name = call.caller.rights.name();
        Session "session_user"() -> Name = &*call.caller.backend.handle.role_name;
        Session "current_schema"() -> Name = call.caller.search_path().into_iter().next();
        Session "current_schemas"(implicit: bool) -> List<Name> = {
            let path = call.caller.search_path();
            let first = (implicit && !path.iter().any(|schema| schema == builtin::PG_CATALOG)).then(|| builtin::PG_CATALOG.to_owned());
            first.into_iter().chain(path).collect::<Vec<_>>()
        };
        Session "current_setting"(name: Text, missing_ok: bool) -> Text = match call.caller.settings.get(name) {
            Err(_) if missing_ok => None,
            found => Some(found?.1),
        };
        Volatile "set_config()"(name: Text, value: List<Text>, local: bool) -> Text = {
            call.caller.set(name, value[0], local)?;
            call.caller.transaction().settings.get(name)?.1.to_owned()
        };
        Session "pg_backend_pid"() -> i32 = call.caller.backend.handle.pid;
        Session "pg_postmaster_start_time"() -> TimestampTz = call.caller.engine.0.sessions.started;
        Volatile "pg_cancel_backend"(pid: i32) -> bool = signal(call, pid, Handle::cancel)?;
        Volatile "pg_terminate_backend"(pid: i32) -> bool = {
            signal(call, pid, |other| other.terminate("terminating connection due to administrator command"))?
        };
        Volatile "pg_sleep"(seconds: f64) -> Void = {
            let time = Duration::try_from_secs_f64(seconds.min(1e9)).unwrap_or_default();
            call.caller.wait(async { tokio::time::sleep(time).await; Ok("") })?
        };
    }
}

/// False if there is no such session.
fn signal(call: &Call, pid: i32, send: impl Fn(&Handle)) -> Result<bool> {
    let Some(other) = call.caller.engine.0.sessions.session(pid) else { return Ok(false) };
    let rights = &call.caller.rights;
    if !rights.acts_as(other.role) || (!rights.superuser && Rights::of(rights.directory.clone(), other.role).superuser)
    {
        return Err(Error::new(
            ErrorKind::Denied,
            "must be a superuser, or a member of the role whose session is to be stopped",
        ));
    }
    send(&other);
    Ok(true)
}

/// `has_…_privilege([role,] object, [column,] privileges)`, where a role or an object is a name or an OID.
fn privilege(binder: &mut Binder, name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    let mut arguments = arguments.to_vec();
    if name == "has_column_privilege" && arguments.len() > 2 {
        arguments.remove(arguments.len() - 2);
    }
    if arguments.len() == 2 {
        arguments.insert(0, Typed::literal(binder.caller.rights.role.0.into(), Type::Oid));
    }
    let Ok([role, object, privileges]) = <[_; 3]>::try_from(arguments) else { return Ok(None) };
    let lookup: fn(&Call, &str) -> Result<u32> = match name {
        "has_schema_privilege" => schema_oid,
        "pg_has_role" => role_oid,
        "has_database_privilege" => |_, name| {
            if name == DATABASE {
                Ok(Oid::DATABASE.0)
            } else {
                Err(Error::sql("3D000", format!("database \"{name}\" does not exist")))
            }
        },
        _ => relation_oid,
    };
    let mut oid = |value: Typed, lookup: fn(&Call, &str) -> Result<u32>, what: &str| match value.kind.category() {
        'N' => binder.cast(value, &Type::Oid, Coercion::Implicit),
        _ => binder.cast(value, &Type::Text, Coercion::Implicit).and_then(|text| {
            binder.apply(function!(call, out; what, (name: Text) -> u32 = lookup(call, name)?), vec![text])
        }),
    };
    let [role, object] = [
        oid(role, |call, name| if name == "public" { Ok(0) } else { role_oid(call, name) }, "role")?,
        oid(object, lookup, name)?,
    ];
    let test: Function = function!(call, out; name, (role: u32, object: u32, privileges: Text) -> bool = {
        let rights = Rights::of(call.caller.rights.directory.clone(), Oid(role));
        privileges.split(',').map(|each| has(&rights, Oid(object), &each.trim().to_lowercase())).collect::<Result<Option<Vec<_>>>>()?.map(|held| held.contains(&true))
    });
    let privileges = binder.cast(privileges, &Type::Text, Coercion::Implicit)?;
    binder.apply(test.of_nature(Nature::Session), vec![role, object, privileges]).map(Some)
}

/// `None` if there is no such object.
fn has(rights: &Rights, oid: Oid, privilege: &str) -> Result<Option<bool>> {
    use Privilege::*;
    let plain = privilege.strip_suffix(" with grant option").or(privilege.strip_suffix(" with admin option"));
    let known = [Select, Insert, Delete, Truncate, Usage, Create, Member]
        .into_iter()
        .find(|known| known.to_string().eq_ignore_ascii_case(privilege));
    if known.is_none()
        && plain.is_none()
        && !["update", "references", "trigger", "connect", "temp", "temporary", "set"].contains(&privilege)
    {
        return Err(Error::sql("22023", format!("unrecognized privilege type: \"{privilege}\"")));
    }
    Ok(match rights.directory.find(oid) {
        Some((Key::Role(_), _)) => Some(if plain.is_some() { rights.superuser } else { rights.acts_as(oid) }),
        Some((_, object)) => Some(known.map_or(rights.acts_as(object.owner), |known| rights.has(object, known))),
        None => {
            (oid <= Oid::DATABASE).then_some(rights.superuser || ["select", "usage", "connect"].contains(&privilege))
        }
    })
}
