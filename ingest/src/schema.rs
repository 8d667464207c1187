//! Gives each field its column, and each column its type, as a load's workers meet them.

use std::sync::{Arc, Mutex};

use foldhash::{HashMap, HashSet};
use logmill_catalog::{Column, ColumnId, ColumnType, Columns, Context, Error, ErrorKind, Origin, Partition, Result};

use crate::LoadOptions;
use crate::batch::{Batch, FieldId};
use crate::source::Block;
use crate::summary::Summary;
use crate::time::{TimeFormat, TimeReader, detect};

/// A field's path in lower case, with each run of other characters than letters and digits as one `_`.
pub fn column_name(path: &str) -> String {
    let lower = path.to_lowercase();
    let words: Vec<_> = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "field".to_owned() } else { shortened(&words.join("_"), "") }
}

fn shortened(name: &str, suffix: &str) -> String {
    format!("{}{suffix}", name[..name.floor_char_boundary(Column::MAX_NAME_BYTES - suffix.len())].trim_end_matches('_'))
}

/// The summary of a column's stored values. It is asked for only when the column has to widen.
pub type StoredValues<'a> = &'a (dyn Fn(&Column) -> Result<Summary> + Sync);

/// The columns of a table, shared by the workers of one load.
pub struct Schema<'a> {
    state: Mutex<State>,
    options: &'a LoadOptions,
    /// `None` once the columns are final.
    stored: Option<StoredValues<'a>>,
}

struct State {
    columns: Columns,
    /// One for each of `columns.list`.
    slots: Vec<Slot>,
    by_field: HashMap<String, usize>,
    /// Declared columns that have no field yet, by the name that their field would get.
    unclaimed: HashMap<String, usize>,
    names: HashSet<String>,
    time_format: TimeFormat,
    /// Why the times so far cannot be read, until a later one settles the order of day and month.
    ambiguous_times: Option<Error>,
}

struct Slot {
    column: Arc<Column>,
    /// Its type before this load.
    before: Option<ColumnType>,
    loaded: Summary,
    stored: Option<Summary>,
    /// The piece and offset of its first value. New columns are put in this order.
    first_seen: (usize, u64, u32),
}

/// What one worker knows of one field of its scanner.
pub struct Binding {
    /// `None` for a field that found no room among the columns.
    slot: Option<usize>,
    pub column: Option<Arc<Column>>,
    pub times: TimeReader,
}

/// How a batch's time is read.
pub struct TimePlan {
    pub column: Arc<Column>,
    pub format: TimeFormat,
    /// The order of day and month is not known yet, so the batch cannot be written.
    pub ambiguous: bool,
}

impl<'a> Schema<'a> {
    pub fn new(
        mut columns: Columns,
        has_rows: bool,
        options: &'a LoadOptions,
        stored: StoredValues<'a>,
    ) -> Result<Self> {
        if let Some(wanted) = &options.time_column {
            let named =
                columns.list.iter().find(|column| column.field.as_ref() == Some(wanted) || column.name == *wanted);
            let refuse = |why: String| {
                Err(Error::new(ErrorKind::InvalidOption, format!("{wanted} cannot be the time column: {why}")))
            };
            match (named.or_else(|| columns.named(&column_name(wanted))), columns.time_column()) {
                (Some(named), Some(time)) if named.id == time.id => {}
                (Some(named), _) if !named.kind.is_time() => return refuse(format!("its type is {}", named.kind)),
                (Some(named), _) if !has_rows => columns.time = Some(named.id),
                (_, Some(time)) => {
                    return refuse(format!("the table's is {}, unless it is dropped and loaded anew", time.name));
                }
                (Some(_), None) => {
                    return refuse("the table already has rows that are not partitioned by it".to_owned());
                }
                (None, None) => {}
            }
        }
        Ok(Schema { stored: Some(stored), ..Schema::fixed(columns, options.time_format.clone(), options) })
    }

    /// Columns that no longer change. A field that has none goes to `_extra`.
    pub fn fixed(columns: Columns, time_format: TimeFormat, options: &'a LoadOptions) -> Self {
        let slot = |column: &Column| Slot {
            column: Arc::new(column.clone()),
            before: Some(column.kind),
            loaded: Summary::default(),
            stored: None,
            first_seen: (0, 0, 0),
        };
        let numbered = || columns.list.iter().enumerate();
        let state = State {
            slots: columns.list.iter().map(slot).collect(),
            by_field: numbered().filter_map(|(at, column)| Some((column.field.clone()?, at))).collect(),
            unclaimed: numbered()
                .rev()
                .filter(|(_, column)| column.field.is_none())
                .filter(|(_, column)| {
                    columns
                        .key(column.id)
                        .is_none_or(|key| key.origin == Origin::Field || Some(column.id) == columns.time)
                })
                .map(|(at, column)| (column_name(&column.name), at))
                .collect(),
            names: columns
                .list
                .iter()
                .map(|column| column.name.clone())
                .chain(columns.keys.is_none().then(|| Partition::COLUMN.to_owned()))
                .collect(),
            columns,
            time_format,
            ambiguous_times: None,
        };
        Schema { state: Mutex::new(state), options, stored: None }
    }

    /// As they are so far.
    pub fn columns(&self) -> Result<Columns> {
        Ok(self.state.lock().internal()?.columns.clone())
    }

    /// The table's columns with this load's, and the time format that was used.
    pub fn finish(self) -> Result<(Columns, TimeFormat)> {
        let State { mut columns, mut slots, time_format, ambiguous_times, .. } = self.state.into_inner().internal()?;
        ambiguous_times.filter(|_| time_format == TimeFormat::Auto).map_or(Ok(()), Err)?;
        slots.sort_by_key(|slot| slot.before.is_none().then_some(slot.first_seen));
        columns.list = slots.into_iter().map(|slot| Arc::unwrap_or_clone(slot.column)).collect();
        Ok((columns, time_format))
    }

    /// The field that a filter means by `name`, or by `None` for the time.
    pub fn field_for_filter(
        &self,
        name: Option<&str>,
        batch: &Batch,
        data: &[u8],
    ) -> Result<(Option<FieldId>, TimeFormat)> {
        let state = self.state.lock().internal()?;
        let column = name.map_or(state.columns.time_column(), |name| state.columns.named(name));
        let name = column.map(|column| &*column.name).or(name).or(self.options.time_column.as_deref());
        let mut fields = batch.fields.iter().enumerate().filter(|(_, field)| !field.cells.is_empty());
        let field = match (column.and_then(|column| column.field.as_ref()), name) {
            (Some(path), _) => fields.find(|(_, field)| field.path == *path).map(|(id, _)| id),
            (None, Some(name)) => {
                let plain = column_name(name);
                let alike = fields.filter(|(_, field)| column_name(&field.path) == plain);
                alike.min_by_key(|(_, field)| (field.path != name, field.cells[0].start)).map(|(id, _)| id)
            }
            (None, None) => detect::choose(batch, data, &state.time_format, self.options.zone, |_| true),
        };
        Ok((field, state.time_format.clone()))
    }

    /// Brings `bindings` up to date for the batch's fields, with types that suit its values.
    pub fn bind(&self, batch: &Batch, block: &Block, bindings: &mut Vec<Option<Binding>>) -> Result<Option<TimePlan>> {
        bindings.resize_with(batch.fields.len(), || None);
        let active = || {
            (0..batch.fields.len())
                .filter(|&id| !batch.fields[id].cells.is_empty() || batch.fields[id].promised.is_some())
        };
        let mut state = self.state.lock().internal()?;
        self.admit(&mut state, batch, block, active().filter(|&id| bindings[id].is_none()).collect(), bindings);

        // The values are looked at without the lock.
        let slot_of = |id: FieldId| bindings[id].as_ref()?.slot;
        let open = |&(_, slot): &(FieldId, usize)| self.stored.is_some() && state.may_change(slot);
        let open: Vec<_> = active()
            .filter_map(|id| Some((id, slot_of(id)?)))
            .filter(open)
            .map(|(id, slot)| (id, slot, state.slots[slot].loaded))
            .collect();
        drop(state);
        let observe = |(id, slot, summary): (FieldId, usize, Summary)| {
            let (field, times) = (&batch.fields[id], &mut bindings[id].as_mut()?.times);
            let observed = summary.merge(field.promised.unwrap_or_default()).observe(&field.cells, block.all(), times);
            (observed != summary).then_some((slot, observed))
        };
        let changed: Vec<_> = open.into_iter().filter_map(observe).collect();

        let mut state = self.state.lock().internal()?;
        for (slot, summary) in changed {
            self.retype(&mut state, slot, summary)?;
        }
        let mut time_field = None;
        for id in active() {
            let Some(Binding { slot: Some(slot), column, .. }) = &mut bindings[id] else { continue };
            *column = Some(state.slots[*slot].column.clone());
            time_field = time_field.or((Some(state.slots[*slot].column.id) == state.columns.time).then_some(id));
        }
        if let Some(id) = time_field.filter(|_| !self.options.has_zone && self.stored.is_some()) {
            detect::check_zone(&batch.fields[id], block.all())?;
        }
        let order = time_field.map(|id| detect::date_order(&batch.fields[id], block.all(), &state.time_format));
        let ambiguous = matches!(order, Some(Err(_)));
        match order {
            Some(Ok(format)) => state.time_format = format,
            Some(Err(why)) => drop(state.ambiguous_times.get_or_insert(why)),
            None => {}
        }
        let time = state.slots.iter().find(|slot| Some(slot.column.id) == state.columns.time);
        Ok(time.map(|slot| TimePlan { column: slot.column.clone(), format: state.time_format.clone(), ambiguous }))
    }

    /// Finds or makes the columns of fields that this worker has not met before.
    fn admit(
        &self,
        state: &mut State,
        batch: &Batch,
        block: &Block,
        mut fields: Vec<FieldId>,
        bindings: &mut [Option<Binding>],
    ) {
        // A format's own fields come in its order, and the others in the order of the record.
        let place = |id: FieldId| match batch.fields[id].cells.first().filter(|_| id >= batch.own_fields) {
            Some(cell) => (block.piece, block.source_offset(batch.offsets[cell.row as usize]) + 1, id as u32),
            None => (block.piece, 0, id as u32),
        };
        fields.sort_by_key(|&id| place(id));
        let growing = self.stored.is_some();
        if growing && !state.unclaimed.is_empty() {
            // A field spelled exactly like a declared column has the first claim on it.
            let (exact, other): (Vec<FieldId>, _) =
                fields.iter().partition(|&&id| state.names.contains(&batch.fields[id].path));
            exact.into_iter().chain(other).for_each(|id| state.claim(&batch.fields[id].path));
        }
        let is_new = |id: FieldId| bindings[id].is_none() && !state.by_field.contains_key(&batch.fields[id].path);
        let time = match &self.options.time_column {
            _ if !growing || state.columns.time.is_some() || fields.is_empty() => None,
            Some(wanted) => fields
                .iter()
                .copied()
                .find(|&id| is_new(id) && column_name(&batch.fields[id].path) == column_name(wanted)),
            None => detect::choose(batch, block.all(), &state.time_format, self.options.zone, is_new),
        };
        for id in fields {
            let path = &batch.fields[id].path;
            // The last place is kept for the time.
            let room = state.slots.len()
                + usize::from(time.is_some_and(|time| time != id) && state.columns.time.is_none())
                < Columns::MAX;
            let slot = state
                .by_field
                .get(path)
                .copied()
                .or_else(|| (growing && room).then(|| state.add(path, time == Some(id))));
            if let Some(slot) = slot {
                state.slots[slot].first_seen = state.slots[slot].first_seen.min(place(id));
            }
            bindings[id] =
                Some(Binding { slot, column: None, times: TimeReader::new(TimeFormat::Auto, self.options.zone, 0) });
        }
    }

    fn retype(&self, state: &mut State, at: usize, summary: Summary) -> Result<()> {
        let slot = &mut state.slots[at];
        slot.loaded = slot.loaded.merge(summary);
        let kind = match (slot.before, self.stored) {
            (None, _) => slot.loaded.narrowest(),
            (Some(before), Some(stored)) if !slot.loaded.numbers_fit(before) => {
                let column = Column { kind: before, ..Column::clone(&slot.column) };
                let stored = *slot.stored.insert(slot.stored.map_or_else(|| stored(&column), Ok)?);
                slot.loaded.merge(stored).merge(Summary::floor(before)).number_type().unwrap_or(before)
            }
            (Some(before), _) => before,
        };
        if kind != slot.column.kind {
            slot.column = Arc::new(Column { kind, ..Column::clone(&slot.column) });
        }
        Ok(())
    }
}

impl State {
    fn may_change(&self, at: usize) -> bool {
        let slot = &self.slots[at];
        match slot.before {
            _ if Some(slot.column.id) == self.columns.time || self.columns.key(slot.column.id).is_some() => false,
            Some(before) => before.is_number(),
            None => slot.column.kind != ColumnType::Text || slot.loaded == Summary::default(),
        }
    }

    fn claim(&mut self, path: &str) {
        if !self.by_field.contains_key(path)
            && let Some(at) = self.unclaimed.remove(&column_name(path))
        {
            self.by_field.insert(path.to_owned(), at);
            self.columns.list[at].field = Some(path.to_owned());
            Arc::make_mut(&mut self.slots[at].column).field = Some(path.to_owned());
        }
    }

    fn add(&mut self, path: &str, is_time: bool) -> usize {
        let plain = column_name(path);
        let name = [plain.clone()]
            .into_iter()
            .chain((2..).map(|n| shortened(&plain, &format!("_{n}"))))
            .find(|name| !self.names.contains(name));
        let kind = if is_time { ColumnType::TimestampTz } else { ColumnType::Text };
        let at = self.columns.add(name.unwrap_or(plain), kind, Some(path.to_owned()));
        let column = Arc::new(self.columns.list[at].clone());
        self.columns.time = self.columns.time.or(is_time.then_some::<ColumnId>(column.id));
        self.names.insert(column.name.clone());
        self.by_field.insert(path.to_owned(), at);
        self.slots.push(Slot {
            column,
            before: None,
            loaded: Summary::default(),
            stored: None,
            first_seen: (usize::MAX, 0, 0),
        });
        at
    }
}
