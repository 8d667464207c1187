//! Finds the partitions of a load's rows: from their times, their fields, their source's path, or the statement.

use std::ops::Range;
use std::sync::Arc;

use logmill_catalog::{Bound, Column, ColumnType, Columns, Error, ErrorKind, Origin, Partition, Result};
use regex::Regex;

use super::rows::{NO_TIME, word};
use crate::LoadOptions;
use crate::batch::{Batch, reorder};
use crate::partitioning::{Grouping, is_default};
use crate::schema::Binding;

/// `None` for a table that has only its derived `dt`.
pub struct Keys(Option<Vec<Key>>);

struct Key {
    column: Arc<Column>,
    source: Source,
    is_time: bool,
}

enum Source {
    Field,
    Time(Origin),
    /// With no pattern, a folder named `column=value`.
    Path(Option<Regex>),
    Statement(Option<String>),
}

/// Checks the pattern of `FROM PATH`.
pub fn path_pattern(pattern: &str) -> Result<Regex> {
    let invalid = |why: String| Error::new(ErrorKind::InvalidOption, format!("FROM PATH '{pattern}' {why}"));
    let regex = Regex::new(pattern).map_err(|cause| invalid(format!("is not a regular expression: {cause}")))?;
    if regex.captures_len() == 2 { Ok(regex) } else { Err(invalid("needs one group in parentheses".to_owned())) }
}

impl Keys {
    pub fn new(columns: &Columns, options: &LoadOptions) -> Result<Keys> {
        let keys = columns.key_columns().map(|(key, column)| {
            let (is_time, given) = (Some(column.id) == columns.time, options.partition.get(&column.name));
            let source = match (&key.origin, given) {
                _ if is_time => Source::Time(Origin::Day),
                (_, Some(value)) => Source::Statement(value.clone()),
                (Origin::Field, _) => Source::Field,
                (Origin::Path(pattern), _) => {
                    Source::Path((!pattern.is_empty()).then(|| path_pattern(pattern)).transpose()?)
                }
                (origin, _) => Source::Time(origin.clone()),
            };
            Ok(Key { column: Arc::new(column.clone()), source, is_time })
        });
        Ok(Keys(columns.keys.is_some().then(|| keys.collect::<Result<_>>()).transpose()?))
    }

    /// The columns that no field fills, each with its value in a partition.
    pub fn made(&self, partition: &Partition) -> impl Iterator<Item = (&Arc<Column>, Option<String>)> {
        let keys = self.0.iter().flatten().zip(partition.values());
        keys.filter(|(key, _)| !key.is_time && !matches!(key.source, Source::Field))
            .map(|(key, value)| (&key.column, value))
    }

    /// Brings each partition's rows, and their `times`, together. Usually they all have the same one.
    pub fn group(
        &self,
        batch: &mut Batch,
        data: &[u8],
        bindings: &[Option<Binding>],
        times: &mut Vec<i64>,
        path: &str,
    ) -> Result<Vec<(Partition, Range<usize>)>> {
        let day = |micros: i64| (micros != NO_TIME).then(|| micros.div_euclid(Partition::MICROS_PER_DAY) as i32);
        let (earliest, latest) =
            times.iter().fold((i64::MAX, i64::MIN), |(min, max), &time| (min.min(time), max.max(time)));
        if self.0.is_none() && day(earliest) == day(latest) {
            return Ok(vec![(Partition::of_day(day(earliest)), 0..batch.rows())]);
        }
        let (mut grouping, micros) =
            (Grouping::new(batch.rows()), times.iter().map(|&time| (time != NO_TIME).then_some(time)));
        let mut names = Vec::new();
        if self.0.is_none() {
            grouping.divide_by_time(micros.clone(), &Origin::Day, ColumnType::Date)?;
            names.push(Partition::COLUMN);
        }
        for Key { column, source, .. } in self.0.iter().flatten() {
            names.push(&column.name);
            let fills = |binding: &Option<Binding>| {
                binding.as_ref().and_then(|own| own.column.as_ref()).is_some_and(|own| own.id == column.id)
            };
            let field = bindings.iter().position(fills).map(|id| &mut batch.fields[id]);
            match (source, field) {
                (Source::Time(origin), _) => grouping.divide_by_time(micros.clone(), origin, column.kind)?,
                (Source::Path(pattern), _) => grouping.fix(in_path(column, pattern.as_ref(), path)?),
                (Source::Statement(value), field) => {
                    if let Some(field) = field {
                        let others = field
                            .cells
                            .drain(..)
                            .filter(|cell| Some(cell.text(data)) != value.as_deref().map(str::as_bytes));
                        field.shadowed.extend(others);
                    }
                    grouping.fix(value.clone());
                }
                (Source::Field, None) => grouping.fix(None),
                (Source::Field, Some(field)) if column.kind == ColumnType::Text => {
                    // What is too long for a folder's name goes to `_extra`.
                    let is_long = |text| !Partition::has_room(&column.name, &String::from_utf8_lossy(text));
                    field.shadowed.extend(field.cells.extract_if(.., |cell| cell.len > 8 && is_long(cell.text(data))));
                    field.cells.retain(|cell| !is_default(cell.text(data)));
                    let mut texts = vec![None; times.len()];
                    field.cells.iter().for_each(|cell| texts[cell.row as usize] = Some(cell.text(data)));
                    grouping.divide(texts.into_iter(), |text| Ok(Some(String::from_utf8_lossy(text).into_owned())))?;
                }
                (Source::Field, Some(field)) => {
                    let (mut words, mut word) = (vec![None; times.len()], word(column.kind, data));
                    field.cells.iter().for_each(|cell| words[cell.row as usize] = word(cell));
                    grouping.divide(words.into_iter(), |word| Ok(column.kind.partition_text(&Bound::Int(word))))?;
                }
            }
        }
        let partitions = grouping.partitions(&names);
        let mut sizes = vec![0; partitions.len()];
        grouping.groups.iter().for_each(|&group| sizes[group as usize] += 1);
        if partitions.len() > 1 {
            *times = reorder(times, &batch.regroup(&grouping.groups, partitions.len()), times.len());
        }
        let runs = sizes.into_iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)..*end));
        Ok(partitions.into_iter().zip(runs).collect())
    }
}

fn in_path(column: &Column, pattern: Option<&Regex>, path: &str) -> Result<Option<String>> {
    let found = match pattern {
        Some(pattern) => pattern.captures(path).and_then(|groups| Some(Some(groups.get(1)?.as_str().to_owned()))),
        None => path
            .rsplit('/')
            .filter_map(Partition::read_folder)
            .find(|(key, _)| key.eq_ignore_ascii_case(&column.name))
            .map(|(_, value)| value),
    };
    let refuse =
        |why: String| Error::new(ErrorKind::BadData, format!("{path} gives partition column {} {why}", column.name));
    let wanted = pattern
        .map_or_else(|| format!("a folder named {}=…", column.name), |pattern| format!("a match of '{pattern}'"));
    let Some(text) = found
        .ok_or_else(|| refuse(format!("no value: its path needs {wanted}")))?
        .filter(|text| !is_default(text.as_bytes()))
    else {
        return Ok(None);
    };
    let value = column.kind.partition_value(&text).filter(|_| Partition::has_room(&column.name, &text));
    let value =
        value.ok_or_else(|| refuse(format!("the value '{text}', which does not fit its type, {}", column.kind)))?;
    Ok(column.kind.partition_text(&value))
}
