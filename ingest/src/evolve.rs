//! What a change of a table's columns does to stored rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, StringViewArray, new_null_array};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Float64Type};
use arrow::error::ArrowError;
use logmill_catalog::{Column, ColumnId, ColumnType, Columns, Context, DataFile, Error, ErrorKind, Result};
use serde_json::value::RawValue;

use crate::arrays::FileRows;
use crate::arrow_type;
use crate::number::Exact;

/// The difference between two versions of the columns, leaving out those that were added.
pub struct Step {
    /// As they are afterwards.
    retyped: Vec<Column>,
    renamed: Vec<ColumnId>,
    dropped: Vec<Column>,
}

impl Step {
    pub fn between(before: &Columns, after: &Columns) -> Step {
        let mut step = Step { retyped: Vec::new(), renamed: Vec::new(), dropped: Vec::new() };
        for old in &before.list {
            match after.get(old.id) {
                None => step.dropped.push(old.clone()),
                Some(new) if new.kind != old.kind => step.retyped.push(new.clone()),
                Some(new) if new.name != old.name => step.renamed.push(new.id),
                Some(_) => {}
            }
        }
        step
    }

    pub fn is_empty(&self) -> bool {
        self.retyped.is_empty() && self.renamed.is_empty() && self.dropped.is_empty()
    }

    pub fn touches(&self, file: &DataFile) -> bool {
        let mut changed =
            self.retyped.iter().chain(&self.dropped).map(|column| column.id).chain(self.renamed.iter().copied());
        changed.any(|id| file.statistics.contains_key(&id))
            || (file.statistics.contains_key(&ColumnId::EXTRA) && self.claims().next().is_some())
    }

    /// The columns whose misfits leave `_extra`: a text column takes them back, and a dropped one takes them along.
    fn claims(&self) -> impl Iterator<Item = (&Column, &String)> {
        let columns = self.retyped.iter().filter(|column| column.kind == ColumnType::Text).chain(&self.dropped);
        columns.filter_map(|column| Some((column, column.field.as_ref()?)))
    }

    pub fn apply(&self, rows: &mut FileRows) -> Result<()> {
        for column in &self.retyped {
            if let Some(array) = rows.arrays.get_mut(&column.id) {
                let message = |cause: ArrowError| format!("{} cannot become {}: {cause}", column.name, column.kind);
                *array = convert(array, &arrow_type(column.kind))
                    .map_err(|cause| Error::new(ErrorKind::BadData, message(cause)))?;
            }
        }
        // A dropped column is emptied first, so that all its misfits move into it and go with it.
        self.dropped.iter().for_each(|column| drop(rows.arrays.remove(&column.id)));
        self.claims().try_for_each(|(column, path)| claim(rows, column.id, path))?;
        self.dropped.iter().for_each(|column| drop(rows.arrays.remove(&column.id)));
        Ok(())
    }
}

/// Moves the value under `path` from `_extra` to a text column, in the rows where that is NULL.
fn claim(rows: &mut FileRows, column: ColumnId, path: &str) -> Result<()> {
    let Some(extras) = rows.arrays.get(&ColumnId::EXTRA).cloned() else { return Ok(()) };
    let values = rows.arrays.get(&column).cloned().unwrap_or_else(|| new_null_array(&DataType::Utf8View, rows.len));
    let moved = |(value, extra): (Option<&str>, Option<&str>)| -> serde_json::Result<_> {
        let unchanged = (value.map(str::to_owned), extra.map(str::to_owned));
        let (None, Some(extra)) = (value, extra) else { return Ok(unchanged) };
        // NaN inside an array is kept as it was written, and is not JSON.
        let Ok(mut members) = serde_json::from_str::<std::collections::BTreeMap<String, &RawValue>>(extra) else {
            return Ok(unchanged);
        };
        let Some(misfit) = members.remove(path) else { return Ok(unchanged) };
        let text = serde_json::from_str(misfit.get()).unwrap_or_else(|_| misfit.get().to_owned());
        Ok((Some(text), (!members.is_empty()).then(|| serde_json::to_string(&members)).transpose()?))
    };
    let (values, extras): (Vec<_>, Vec<_>) =
        values.as_string_view().iter().zip(extras.as_string_view()).map(moved).collect::<Result<_, _>>().internal()?;
    rows.arrays.extend(
        [(column, values), (ColumnId::EXTRA, extras)]
            .map(|(id, texts)| (id, Arc::new(StringViewArray::from(texts)) as ArrayRef)),
    );
    Ok(())
}

/// Fails if a value would change.
fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let from = array.data_type();
    if let (Some(doubles), DataType::Utf8View) = (array.as_primitive_opt::<Float64Type>(), to) {
        let printed = |value: f64| ryu::Buffer::new().format(value).trim_end_matches(".0").to_owned();
        return Ok(Arc::new(doubles.iter().map(|value| value.map(printed)).collect::<StringViewArray>()));
    }
    if !to.is_numeric() || !(from.is_numeric() || *from == DataType::Utf8View) {
        let converted = cast_with_options(array, to, &strict)?;
        let is_lossy = (from.is_temporal() || from.is_numeric())
            && !to.is_string()
            && cast(&converted, from)?.as_ref() != array.as_ref();
        return if is_lossy { Err(ArrowError::CastError("a value would change".to_owned())) } else { Ok(converted) };
    }
    // A number is what it prints as, which for a double is the value that was loaded.
    let texts = convert(array, &DataType::Utf8View)?;
    let changed = |text: &str| ArrowError::CastError(format!("{text} does not fit unchanged"));
    let exact = |text: &str, precision, scale| {
        Exact::parse(text.trim().as_bytes())
            .and_then(|exact| exact.numeric(precision, scale))
            .ok_or_else(|| changed(text))
    };
    let texts = texts.as_string_view().iter();
    match *to {
        DataType::Float64 => {
            let doubles = texts.map(|text| {
                text.map(|text| crate::number::double(text.trim().as_bytes()).ok_or_else(|| changed(text))).transpose()
            });
            Ok(Arc::new(doubles.collect::<Result<arrow::array::Float64Array, _>>()?))
        }
        _ => {
            let (precision, scale) = if let DataType::Decimal128(precision, scale) = *to {
                (precision, scale)
            } else {
                (ColumnType::MAX_PRECISION, 0)
            };
            let numerics = texts
                .map(|text| text.map(|text| exact(text, precision, scale as u8)).transpose())
                .collect::<Result<Decimal128Array, _>>()?;
            cast_with_options(&numerics.with_precision_and_scale(precision, scale)?, to, &strict)
        }
    }
}
