//! Which warehouse a home has. The metastore remembers it, so that a forgotten variable cannot scatter a table.

use std::path::Path;

use logmill_storage::{Stores, is_url, normal_url};

use crate::configuration::{Configuration, WAREHOUSE_VARIABLE};
use crate::db::{Database, Transaction};
use crate::{Context, Error, ErrorKind, Result, Warehouse, hash_line, now_micros};

const LOCATION: &str = "warehouse";
const HOME_ID: &str = "home";
/// The location of a warehouse that is in its home, wherever that is moved.
const IN_THE_HOME: &str = "warehouse";

pub(crate) fn warehouse(
    db: &Database,
    home: &Path,
    Configuration { warehouse, stores, .. }: &Configuration,
) -> Result<Warehouse> {
    let stored = db.read(|tx| fact(tx, LOCATION))?.unwrap_or(IN_THE_HOME.to_owned());
    let wanted = warehouse.as_deref().map(|location| normal(location, home)).transpose()?;
    let Some(wanted) = wanted.filter(|wanted| *wanted != stored) else { return open(home, &stored, stores) };
    let refuse = |why: String| Error::new(ErrorKind::InvalidOption, format!("the warehouse cannot be {wanted}: {why}"));
    let id = db.write(|tx| {
        let new = format!("{:016x}", hash_line(format!("{} {}", now_micros(), std::process::id()).as_bytes()));
        let id = fact(tx, HOME_ID)?.unwrap_or(new);
        tx.execute("put_fact", &[HOME_ID.into(), id.as_str().into()]).map(|_| id)
    })?;
    db.write(|tx| {
        let warehouse = open(home, &wanted, stores)?;
        let live = tx.query("live_paths", &[], |row| row.text(0))?;
        if let Some(missing) = warehouse.first_missing(&live)? {
            return Err(refuse(format!(
                "{missing} is not there: copy the warehouse first, or unset {WAREHOUSE_VARIABLE}"
            )));
        }
        // Each would delete the other's staged files.
        if !warehouse.claim(&id)? {
            return Err(refuse("it belongs to another home".to_owned()));
        }
        tx.execute("put_fact", &[LOCATION.into(), wanted.as_str().into()]).map(|_| warehouse)
    })
}

fn fact(tx: &Transaction, name: &str) -> Result<Option<String>> {
    Ok(tx.query("fact", &[name.into()], |row| row.text(0))?.pop())
}

fn normal(location: &str, home: &Path) -> Result<String> {
    if is_url(location) {
        return normal_url(location)
            .map_err(|cause| Error::new(ErrorKind::InvalidOption, format!("the warehouse: {cause}")));
    }
    let [path, own] =
        [Path::new(location), &home.join(IN_THE_HOME)].map(|path| std::path::absolute(path).cannot("find", path));
    let path: std::path::PathBuf = path?.components().collect();
    Ok(if path == own? { IN_THE_HOME.to_owned() } else { path.to_string_lossy().into_owned() })
}

fn open(home: &Path, location: &str, stores: &Stores) -> Result<Warehouse> {
    match is_url(location) {
        true => Warehouse::open(&home.join(IN_THE_HOME), Some(stores.place(location).cannot("reach", location)?)),
        false => Warehouse::open(&home.join(location), None),
    }
}
