//! The first half of an aggregate, done inside the scan: each block's rows are grouped by their keys, or are answered
//! by a summary. The blocks' totals have the form of DataFusion's partial ones.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, Int64Array, RecordBatch, make_array};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::CastExpr;
use logmill_blocks::index::Figure;
use logmill_blocks::{Fold, Groups, Rows, Vector};
use logmill_catalog::{Column, ColumnType};

use super::filter::{Test, passing};
use super::formula::{Expr, Formula, column_of, groups};
use super::input::{Input, Needs, Source};
use crate::Result;
use crate::functions::Function;

pub struct Totals {
    pub keys: Vec<Formula>,
    /// Aggregates of the same rows and values share their work.
    terms: Vec<Term>,
    /// For each column after the keys, its term and what it gives of it.
    states: Vec<(usize, State)>,
}

struct Term {
    value: Formula,
    filter: Option<Formula>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Of the values that are not NULL.
    Count,
    Fold(Fold),
    HasRows,
}

impl Totals {
    pub fn new(keys: Vec<Formula>) -> Totals {
        Totals { keys, terms: Vec::new(), states: Vec::new() }
    }

    /// `None` for an aggregate that it cannot do.
    pub fn add(
        &mut self,
        call: &AggregateFunctionExpr,
        value: Expr,
        filter: Option<Expr>,
        source: &Source,
    ) -> Option<()> {
        let kind = value.data_type(&source.schema).ok()?;
        let states: &[State] = match call.fun().name() {
            _ if call.is_distinct() || call.ignore_nulls() || !call.order_bys().is_empty() => return None,
            "count" => &[State::Count],
            "sum" => &[State::Fold(Fold::Sum)],
            "min" => &[State::Fold(Fold::Min)],
            "max" => &[State::Fold(Fold::Max)],
            "first_value" => &[State::Fold(Fold::Any), State::HasRows],
            _ => return None,
        };
        states.iter().all(|state| !matches!(state, State::Fold(fold) if !fold.takes(&kind))).then_some(())?;
        let is_same =
            |term: &Term| term.value.expr.eq(&value) && term.filter.as_ref().map(|own| &own.expr) == filter.as_ref();
        let at = self.terms.iter().position(is_same).unwrap_or(self.terms.len());
        if at == self.terms.len() {
            let filter = filter.map(|filter| Formula::new(filter, source)).transpose().ok()?;
            self.terms.push(Term { value: Formula::new(value, source).ok()?, filter });
        }
        self.states.extend(states.iter().map(|state| (at, *state)));
        Some(())
    }

    pub fn values(&self) -> impl Iterator<Item = &Formula> {
        self.terms.iter().flat_map(|term| [&term.value].into_iter().chain(&term.filter))
    }

    /// The block's totals from a summary, if it has one that serves.
    pub fn of_summary(&self, input: Input, tests: &[&Test], schema: &SchemaRef) -> Option<RecordBatch> {
        (input.source.paths.summaries && input.block.has_index()).then_some(())?;
        // A number may be summed up in a summary, or be one of the columns that it is grouped by.
        let has_measure = (0..self.terms.len()).any(|term| self.measure(input, term).is_some());
        [true, false].into_iter().filter(|measured| has_measure || !measured).find_map(|measured| {
            let summary =
                input.block.summary(&self.needs(input, tests, measured).filter(|needs| !needs.is_empty())?)?;
            let input = Input { summary: Some(&summary), ..input };
            self.of_input(input, passing(tests, input, Rows::all(summary.rows)).ok()?, measured, schema).ok()
        })
    }

    pub fn of_rows(&self, input: Input, rows: Rows, schema: &SchemaRef) -> Result<RecordBatch> {
        self.of_input(input, rows, false, schema)
    }

    fn states_of(&self, term: usize) -> impl Iterator<Item = (usize, State)> {
        self.states.iter().enumerate().filter(move |(_, (own, _))| *own == term).map(|(at, (_, state))| (at, *state))
    }

    /// The column of a term that a summary's figures can answer: it is that column, or that widened.
    fn measure<'a>(&self, input: Input<'a>, term: usize) -> Option<&'a Column> {
        let value = &self.terms[term].value.expr;
        let widens = Function::computed_by(value).is_some_and(|function| {
            &*function.name == "numeric" && function.result == crate::Type::Numeric(Some((19, 0)))
        }) || value.downcast_ref::<CastExpr>().is_some_and(|cast| *cast.cast_type() == DataType::Float64);
        let column = input.varying(column_of(if widens { value.children()[0] } else { value })?)?;
        let is_kept = |(_, state)| figure(state, column).is_some();
        (column.kind != ColumnType::Text && self.states_of(term).all(is_kept)).then_some(column)
    }

    fn needs(&self, input: Input, tests: &[&Test], measured: bool) -> Option<Needs> {
        let mut needs = Needs::new();
        let filters = self.terms.iter().flat_map(|term| &term.filter);
        for formula in tests.iter().map(|test| &test.formula).chain(&self.keys).chain(filters) {
            formula.needs(input, &mut needs)?;
        }
        for (at, term) in self.terms.iter().enumerate() {
            match self.measure(input, at).filter(|_| measured) {
                Some(column) => needs
                    .extend(self.states_of(at).filter_map(|(_, state)| Some((figure(state, column)?, column.kind)))),
                None => term.value.needs(input, &mut needs)?,
            }
        }
        Some(needs)
    }

    fn of_input(&self, input: Input, rows: Rows, measured: bool, schema: &SchemaRef) -> Result<RecordBatch> {
        if rows.is_empty() {
            return Ok(RecordBatch::new_empty(schema.clone()));
        }
        let groups = groups(&self.keys, input, &rows)?;
        input.source.counts.dictionary_uses.add(usize::from(!self.keys.is_empty()));
        let weights = input.summary.map(|summary| summary.figure(Figure::Rows)?.select(&rows)).transpose()?;
        let all = Share::new(groups, rows, weights);
        let used = Rows::passing(&all.counts, |count| count > 0);

        let mut states: Vec<Option<ArrayRef>> = vec![None; self.states.len()];
        for (number, Term { value, filter }) in self.terms.iter().enumerate() {
            let chosen =
                filter.as_ref().map(|filter| all.only(&filter.evaluate(input, &all.rows)?.passing())).transpose()?;
            let share = chosen.as_ref().unwrap_or(&all);
            if let Some((summary, column)) = input.summary.filter(|_| measured).zip(self.measure(input, number)) {
                for (at, state) in self.states_of(number) {
                    let own = summary.figure(figure(state, column).unwrap_or(Figure::Rows))?.select(&share.rows)?;
                    states[at] = Some(match state {
                        State::Fold(_) => {
                            let own = value.of_columns(&[own], share.rows.len())?;
                            Share::new(share.groups.clone(), share.rows.clone(), None).states(&own, [state])?.remove(0)
                        }
                        _ => Arc::new(Int64Array::from(share.groups.count(Some(&own)))),
                    });
                }
                continue;
            }
            let own =
                share.states(&value.evaluate(input, &share.rows)?, self.states_of(number).map(|(_, state)| state))?;
            self.states_of(number).zip(own).for_each(|((at, _), array)| states[at] = Some(array));
        }

        let mut arrays = all.groups.values(&used)?;
        for (state, field) in states.into_iter().flatten().zip(&schema.fields()[arrays.len()..]) {
            let state = Vector::from(state).select(&used)?.values;
            // A sum's type has more digits than its terms'.
            let retyped =
                || state.to_data().into_builder().data_type(field.data_type().clone()).build().map(make_array);
            arrays.push(if state.data_type() == field.data_type() { state } else { retyped()? });
        }
        Ok(RecordBatch::try_new(schema.clone(), arrays)?)
    }
}

fn figure(state: State, column: &Column) -> Option<Figure> {
    match state {
        State::Count => Some(Figure::Count(column.id)),
        State::Fold(Fold::Sum) => Some(Figure::Sum(column.id)),
        State::Fold(Fold::Min) => Some(Figure::Min(column.id)),
        State::Fold(Fold::Max) => Some(Figure::Max(column.id)),
        State::Fold(Fold::Any) | State::HasRows => None,
    }
}

/// Some rows of the input, in their groups.
struct Share {
    groups: Groups,
    rows: Rows,
    /// How many of the block's rows each stands for.
    weights: Option<Vector>,
    counts: Vec<i64>,
}

impl Share {
    fn new(groups: Groups, rows: Rows, weights: Option<Vector>) -> Share {
        Share { counts: groups.count(weights.as_ref()), groups, rows, weights }
    }

    fn only(&self, chosen: &Rows) -> Result<Share> {
        let weights = self.weights.as_ref().map(|weights| weights.select(chosen)).transpose()?;
        Ok(Share::new(self.groups.select(chosen), self.rows.then(chosen), weights))
    }

    /// `values` has one for each of its rows.
    fn states(&self, values: &Vector, states: impl IntoIterator<Item = State>) -> Result<Vec<ArrayRef>> {
        let (groups, weights) = (&self.groups, self.weights.as_ref());
        let fewer = groups.count_values(values, weights)?;
        let counts = fewer.as_ref().unwrap_or(&self.counts);
        let state = |state| -> Result<ArrayRef> {
            Ok(match state {
                State::Count => Arc::new(Int64Array::from(counts.clone())),
                State::HasRows => Arc::new(self.counts.iter().map(|count| *count > 0).collect::<BooleanArray>()),
                State::Fold(fold) => groups.fold(fold, values, weights, counts)?,
            })
        };
        states.into_iter().map(state).collect()
    }
}
