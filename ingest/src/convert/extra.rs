//! `_extra`: a JSON object of a row's values that have no column, under their fields' paths.

use logmill_catalog::{Context, Result};

use crate::batch::{Batch, Cell, FieldId, Kind};

#[derive(Clone, Copy)]
pub struct Misfit {
    pub field: FieldId,
    pub cell: Cell,
}

/// The rows that have misfits, and each one's object. A path with several values has an array of them.
pub fn objects(mut misfits: Vec<Misfit>, batch: &Batch, data: &[u8]) -> Result<(Vec<u32>, Vec<Vec<u8>>)> {
    // Sorted by path, a row's object does not depend on the order in which a scanner met the fields.
    misfits.sort_by_key(|misfit| (misfit.cell.row, &batch.fields[misfit.field].path));
    let object = |row: &[Misfit]| {
        let mut json = Vec::new();
        for values in row.chunk_by(|a, b| a.field == b.field) {
            json.push(if json.is_empty() { b'{' } else { b',' });
            serde_json::to_writer(&mut json, &batch.fields[values[0].field].path)?;
            json.extend_from_slice(if values.len() > 1 { b":[" } else { b":" });
            for (at, Misfit { cell, .. }) in values.iter().enumerate() {
                json.extend((at > 0).then_some(b','));
                write_value(cell.kind, cell.text(data), &mut json)?;
            }
            json.extend((values.len() > 1).then_some(b']'));
        }
        json.push(b'}');
        Ok((row[0].cell.row, json))
    };
    misfits.chunk_by(|a, b| a.cell.row == b.cell.row).map(object).collect::<serde_json::Result<_>>().internal()
}

fn write_value(kind: Kind, text: &[u8], json: &mut Vec<u8>) -> serde_json::Result<()> {
    match kind {
        Kind::Bool => json.extend(text.to_ascii_lowercase()),
        Kind::Json => json.extend_from_slice(text),
        Kind::Int | Kind::Decimal | Kind::Number if text.last().is_some_and(u8::is_ascii_digit) => {
            json.extend_from_slice(text)
        }
        _ => serde_json::to_writer(json, &String::from_utf8_lossy(text))?,
    }
    Ok(())
}
