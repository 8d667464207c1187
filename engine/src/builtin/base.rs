//! What `pg_catalog` is made of.

use std::collections::{BTreeMap, HashMap};

use logmill_catalog::{Key, Object, Oid, Privilege, TableName};
use logmill_values::time::zone_names;

use super::made::{Maker, Row, row};
use crate::access::{RELATION_PRIVILEGES, SCHEMA_PRIVILEGES};
use crate::session::Caller;
use crate::session::settings::{self, DEFINITIONS, Kind};
use crate::types::ENTRIES;
use crate::{Column, Result, bind, functions, locked};

const FIRST_FUNCTION_OID: u32 = 20_000;

pub static TABLES: [Maker; 12] = [
    Maker { name: "schemas", declared: "oid oid, name name, owner oid, acl _text, comment text", rows: schemas },
    Maker {
        name: "relations",
        declared: "oid oid, name name, schema oid, kind char, owner oid, acl _text, comment text, definition text, rows int8, \
                   bytes int8, columns int2",
        rows: relations,
    },
    Maker {
        name: "columns",
        declared: "relation oid, name name, number int2, type oid, modifier int4, comment text",
        rows: columns,
    },
    Maker {
        name: "types",
        declared: "oid oid, name name, length int2, category char, element oid, array_type oid",
        rows: types,
    },
    Maker {
        name: "roles",
        declared: "oid oid, name name, superuser bool, login bool, create_role bool, connection_limit int4, settings _text, \
                   comment text",
        rows: roles,
    },
    Maker { name: "default_grants", declared: "creator oid, schema oid, acl _text", rows: default_grants },
    Maker { name: "members", declared: "role oid, member oid", rows: members },
    Maker { name: "grants", declared: "object oid, grantor oid, grantee oid, privilege text", rows: grants },
    Maker {
        name: "settings",
        declared: "name text, setting text, unit text, boot_value text, description text, kind text, context text",
        rows: settings,
    },
    Maker {
        name: "activity",
        declared: "pid int4, role oid, role_name name, application_name text, client_addr text, client_port int4, \
                   backend_start timestamptz, xact_start timestamptz, query_start timestamptz, state_change timestamptz, \
                   wait_event_type text, wait_event text, state text, query text, ssl bool",
        rows: activity,
    },
    Maker {
        name: "functions",
        declared: "oid oid, name name, kind char, result oid, arguments oidvector, returns_set bool",
        rows: functions,
    },
    Maker {
        name: "time_zones",
        declared: "name text, abbreviation text, utc_offset interval, is_dst bool",
        rows: time_zones,
    },
];

fn seen(caller: &Caller) -> impl Iterator<Item = (&TableName, &Object)> {
    caller.rights.directory.relations().filter(|(name, object)| caller.rights.sees(name, object))
}

fn stored_schemas(caller: &Caller) -> impl Iterator<Item = (&str, &Object)> {
    caller.rights.directory.all(Key::Schema).map(|(key, object)| (key.name(), object))
}

/// With the owner's own.
fn all_grants<'a>(object: &'a Object, possible: &'a [Privilege]) -> impl Iterator<Item = (Oid, Privilege)> {
    possible
        .iter()
        .map(|privilege| (object.owner, *privilege))
        .chain(object.grants.iter().copied().filter(|(role, _)| *role != object.owner))
}

/// As in `reader=r/admin`. `None` while nothing has been granted.
fn acl(caller: &Caller, object: &Object, possible: &[Privilege]) -> Option<Vec<String>> {
    let name = |role| caller.rights.directory.find(role).map_or("", |(key, _)| key.name());
    let mut letters = BTreeMap::<_, String>::new();
    for (role, privilege) in all_grants(object, possible) {
        letters.entry((role != object.owner, role)).or_default().extend("ardDUC".chars().nth(privilege as usize));
    }
    let items =
        letters.into_iter().map(|((_, role), letters)| format!("{}={letters}/{}", name(role), name(object.owner)));
    (!object.grants.is_empty()).then(|| items.collect())
}

fn schemas(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let own = super::SCHEMAS.iter().map(|&(name, oid)| row![oid, name, Oid::ADMIN, None::<i64>, None::<i64>]);
    let stored = stored_schemas(caller).map(|(name, object)| {
        row![object.oid, name, object.owner, acl(caller, object, &SCHEMA_PRIVILEGES), object.comment.as_ref()]
    });
    Ok(own.chain(stored).collect())
}

/// Every relation's columns, by its OID. A view that no longer binds has none.
fn columns_by_oid(caller: &Caller, binds_views: bool) -> Result<HashMap<Oid, Vec<Column>>> {
    let mut all = HashMap::new();
    let tables: HashMap<_, _> = caller.definitions()?.into_iter().map(|table| (table.name.clone(), table)).collect();
    for (name, object) in seen(caller) {
        let columns = match &object.view {
            None => tables.get(name).map(bind::table_columns),
            Some(_) if binds_views => bind::columns_of(caller, name, object).ok(),
            Some(view) => Some(view.columns.iter().map(|name| Column::new(name, crate::Type::Unknown)).collect()),
        };
        all.insert(object.oid, columns.unwrap_or_default());
    }
    super::relations()
        .try_for_each(|(name, oid)| super::columns(caller, name).map(|columns| _ = all.insert(Oid(oid), columns)))?;
    Ok(all)
}

fn relations(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let (sizes, columns) = (caller.engine.catalog().read(|reader| reader.sizes())?, columns_by_oid(caller, false)?);
    let schemas: HashMap<_, _> =
        stored_schemas(caller).map(|(name, object)| (name, object.oid.0)).chain(super::SCHEMAS).collect();
    let own: Vec<_> = super::relations()
        .map(|(name, oid)| (name, Object { oid: Oid(oid), owner: Oid::ADMIN, ..Object::default() }))
        .collect();
    let row = |(name, object): (&TableName, &Object)| {
        // PostgreSQL's catalog tables have fixed, low OIDs.
        let kind =
            if object.view.is_some() || (12_000..super::FIRST_SYSTEM_OID).contains(&object.oid.0) { "v" } else { "r" };
        let (rows, bytes) = sizes.get(&object.oid.table()).map_or((0, 0), |&(rows, bytes)| (rows as i64, bytes as i64));
        let (acl, definition) =
            (acl(caller, object, &RELATION_PRIVILEGES), object.view.as_ref().map(|view| format!(" {};", view.query)));
        let (schema, width) = (schemas.get(&*name.schema).copied(), columns.get(&object.oid).map(Vec::len));
        row![
            object.oid,
            &name.name,
            schema,
            kind,
            object.owner,
            acl,
            object.comment.as_ref(),
            definition,
            rows,
            bytes,
            width
        ]
    };
    Ok(own.iter().map(|(name, object)| (*name, object)).chain(seen(caller)).map(row).collect())
}

fn columns(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (oid, columns) in columns_by_oid(caller, true)?.into_iter().collect::<BTreeMap<_, _>>() {
        let object = caller.rights.directory.find(oid).map(|(_, object)| object);
        for (column, number) in columns.iter().zip(1..) {
            let comment = object.and_then(|object| object.column_comments.get(&column.name));
            let modifier = if object.is_some_and(|object| object.view.is_none()) {
                column.kind.modifier()
            } else {
                column.modifier()
            };
            rows.push(row![oid, &column.name, number as usize, column.kind.oid(), modifier, comment]);
        }
    }
    Ok(rows)
}

fn types(_: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let plain = ENTRIES.iter().map(|each| {
        row![
            each.oid,
            each.name,
            i32::from(each.bytes),
            each.category.to_string(),
            each.kind.element().map_or(0, crate::Type::oid),
            each.array_oid
        ]
    });
    let arrays = ENTRIES
        .iter()
        .filter(|each| each.array_oid != 0)
        .map(|each| row![each.array_oid, format!("_{}", each.name), -1, "A", each.oid, 0]);
    Ok(plain.chain(arrays).collect())
}

fn roles(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let rows = caller.rights.directory.roles().map(|(name, object, role)| {
        let settings = (!role.settings.is_empty())
            .then(|| role.settings.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>());
        let limit = role.connection_limit.map_or(-1, i64::from);
        row![object.oid, name, role.superuser, role.login, role.superuser, limit, settings, object.comment.as_ref()]
    });
    Ok(rows.collect())
}

fn members(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    Ok(caller
        .rights
        .directory
        .roles()
        .flat_map(|(_, group, _)| group.grants.iter().map(|(member, _)| row![group.oid, *member]))
        .collect())
}

fn grants(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let objects = seen(caller)
        .map(|(_, object)| (object, &RELATION_PRIVILEGES[..]))
        .chain(stored_schemas(caller).map(|(_, object)| (object, &SCHEMA_PRIVILEGES[..])));
    let rows = objects.flat_map(|(object, possible)| {
        all_grants(object, possible)
            .map(|(role, privilege)| row![object.oid, object.owner, role, privilege.to_string()])
    });
    Ok(rows.collect())
}

fn default_grants(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (key, holder) in caller.rights.directory.objects() {
        for all in Vec::from_iter(&holder.default_grants).chunk_by(|a, b| a.0 == b.0) {
            let model = Object {
                owner: all[0].0,
                grants: all.iter().map(|&&(_, role, privilege)| (role, privilege)).collect(),
                ..Object::default()
            };
            rows.push(row![
                model.owner,
                if matches!(key, Key::Schema(_)) { holder.oid.0 } else { 0 },
                acl(caller, &model, &[])
            ]);
        }
    }
    Ok(rows)
}

fn settings(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let rows = DEFINITIONS.iter().map(|each| {
        let value = caller.settings.value(each.name);
        let (value, unit, kind) = match each.kind {
            Kind::Milliseconds => (settings::milliseconds(value).unwrap_or(0).to_string(), Some("ms"), "integer"),
            _ if ["on", "off"].contains(&each.default) => (value.to_owned(), None, "bool"),
            Kind::OneOf(_) => (value.to_owned(), None, "enum"),
            _ => (value.to_owned(), None, "string"),
        };
        row![
            each.name,
            value,
            unit,
            each.default,
            "",
            kind,
            if matches!(each.kind, Kind::Fixed(_)) { "internal" } else { "user" }
        ]
    });
    Ok(rows.collect())
}

/// Of another role's session, a role learns only that it is there.
fn activity(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let rows = caller.engine.0.sessions.sessions().into_iter().map(|session| {
        let (now, address) = (locked(&session.activity).clone(), session.client.address);
        let mut row = row![session.pid, session.role, &session.role_name, now.application];
        row.extend(match caller.rights.acts_as(session.role) {
            true => row![
                address.map(|address| address.ip().to_string()),
                address.map(|address| u32::from(address.port())),
                session.connected,
                now.transaction_start,
                now.query_start,
                now.changed,
                now.waiting_for,
                now.waiting_for.map(|what| if what == "Lock" { "relation" } else { "max-queries" }),
                now.state,
                &*now.query,
                session.client.encrypted,
            ],
            false => [vec![None::<i64>.into(); 9], row!["<insufficient privilege>", None::<i64>]].concat(),
        });
        row
    });
    Ok(rows.collect())
}

fn functions(_: &Caller, _: &Maker) -> Result<Vec<Row>> {
    let rows = functions::signatures().into_iter().zip(FIRST_FUNCTION_OID..).map(
        |((name, parameters, result, is_set), oid)| {
            row![oid, name, "f", result.oid(), parameters.iter().map(crate::Type::oid).collect::<Vec<_>>(), is_set]
        },
    );
    Ok(rows.collect())
}

fn time_zones(caller: &Caller, _: &Maker) -> Result<Vec<Row>> {
    Ok(zone_names(caller.transaction_start)
        .map(|zone| row![zone.name, zone.abbrev, zone.utc_offset.micros, zone.is_dst])
        .collect())
}
