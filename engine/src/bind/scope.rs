//! Which column a name means.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::logical_expr::{LogicalPlan, SortExpr};
use datafusion::sql::sqlparser::ast;

use super::compare::unsigned_zero;
use super::{Binder, Typed};
use crate::statement::folded;
use crate::{Column, Error, ErrorKind, Result, Type};

const DROPPED: &str = "#dropped";
/// A hidden column of a relation on an outer join's optional side. It is NULL where the join found no row.
pub const FOUND: &str = "#found";

/// Rows, and the names that their columns go by.
pub struct Relation {
    pub plan: LogicalPlan,
    pub scope: Scope,
    /// What its `ORDER BY` asked for. PostgreSQL's users count on that order in the query around it.
    pub order: Vec<SortKey>,
}

#[derive(Clone)]
pub struct SortKey {
    pub key: Typed,
    pub options: SortOptions,
}

impl SortKey {
    pub fn on(&self, key: Typed) -> SortKey {
        SortKey { key, options: self.options }
    }

    pub fn exprs(keys: &[SortKey]) -> Vec<SortExpr> {
        // Ties matter only where a later key decides them.
        let key = |each: &SortKey| if keys.len() > 1 { unsigned_zero(each.key.clone()) } else { each.key.expr.clone() };
        keys.iter().map(|each| key(each).sort(!each.options.descending, each.options.nulls_first)).collect()
    }
}

#[derive(Clone, Default)]
pub struct Scope {
    pub fields: Arc<Vec<Field>>,
}

#[derive(Clone)]
pub struct Field {
    pub relation: Option<String>,
    pub name: String,
    pub value: Typed,
    pub reach: Reach,
    pub origin: Option<(u32, i16)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Open,
    /// `*` leaves it out.
    Hidden,
    /// `USING` has merged it with another, so it needs its relation's name.
    Merged,
}

/// The scope of a query around a subquery, and those of its values that the subquery has used.
pub struct Outer {
    pub scope: Scope,
    /// Each with the placeholder that stands for it inside.
    pub captured: Vec<(Typed, String)>,
}

impl Field {
    pub fn present(&self) -> Result<&Field> {
        if self.value.expr.try_as_col().is_some_and(|column| column.name == DROPPED) {
            Err(no_column(&self.name))
        } else {
            Ok(self)
        }
    }
}

impl Scope {
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Scope {
        Scope { fields: Arc::new(fields.into_iter().collect()) }
    }

    pub fn of_values(relation: Option<&str>, values: impl IntoIterator<Item = (String, Typed)>) -> Scope {
        let relation = relation.map(str::to_owned);
        Scope::new(values.into_iter().map(|(name, value)| Field {
            relation: relation.clone(),
            name,
            value,
            reach: Reach::Open,
            origin: None,
        }))
    }

    pub fn values(&self) -> Vec<Typed> {
        self.fields.iter().map(|field| field.value.clone()).collect()
    }

    pub fn columns(&self) -> Vec<Column> {
        self.fields
            .iter()
            .map(|field| Column { origin: field.origin, ..Column::new(&field.name, field.value.kind.clone()) })
            .collect()
    }

    /// The same names for other values.
    pub fn with_values(&self, values: impl IntoIterator<Item = Typed>) -> Scope {
        Scope::new(self.fields.iter().zip(values).map(|(field, value)| Field { value, ..field.clone() }))
    }

    /// With these columns and the hidden ones. One that has been dropped since is an error to use.
    pub fn as_it_was(&self, names: &[String]) -> Scope {
        let dropped = |name: &String| Field {
            relation: None,
            name: name.clone(),
            value: Typed::column(DROPPED, Type::Void),
            reach: Reach::Open,
            origin: None,
        };
        let shown = names
            .iter()
            .map(|name| self.star(None).find(|field| field.name == *name).cloned().unwrap_or_else(|| dropped(name)));
        Scope::new(shown.chain(self.fields.iter().filter(|field| field.reach == Reach::Hidden).cloned()))
    }

    pub fn has_relation(&self, name: &str) -> bool {
        self.fields.iter().any(|field| field.relation.as_deref() == Some(name))
    }

    /// What `*`, or `relation.*`, stands for.
    pub fn star(&self, relation: Option<&str>) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(move |field| match relation {
            Some(_) => field.relation.as_deref() == relation && field.reach != Reach::Hidden,
            None => field.reach == Reach::Open,
        })
    }

    pub fn find(&self, relation: Option<&str>, name: &str) -> Result<Option<&Field>> {
        let mut found = self.fields.iter().filter(|field| {
            field.name == name
                && if relation.is_some() { field.relation.as_deref() == relation } else { field.reach != Reach::Merged }
        });
        match (found.next(), found.next()) {
            (Some(_), Some(_)) => Err(Error::sql("42702", format!("column reference \"{name}\" is ambiguous"))),
            (only, _) => only.map(Field::present).transpose(),
        }
    }

    /// As `… AS alias (columns)` names it.
    pub fn aliased(&self, default: Option<&str>, alias: Option<&ast::TableAlias>) -> Result<Scope> {
        let relation = alias.map(|alias| folded(&alias.name)).or(default.map(str::to_owned));
        let mut names = alias.iter().flat_map(|alias| &alias.columns).map(|column| folded(&column.name));
        let fields =
            self.fields.iter().filter(|field| field.reach != Reach::Merged && field.name != FOUND).map(|field| {
                let name = if field.reach == Reach::Open { names.next() } else { None };
                Field { relation: relation.clone(), name: name.unwrap_or_else(|| field.name.clone()), ..field.clone() }
            });
        let scope = Scope::new(fields);
        match names.next() {
            Some(_) => Err(Error::sql(
                "42P10",
                format!("table \"{}\" has fewer columns than names for them", relation.unwrap_or_default()),
            )),
            None => Ok(scope),
        }
    }
}

impl Binder {
    /// Looks in this query, and then in those around it from the inside out.
    pub(super) fn lookup(&mut self, relation: Option<&str>, name: &str) -> Result<Option<Typed>> {
        for level in (0..=self.outer.len()).rev() {
            let scope = self.scope_at(level).clone();
            match scope.find(relation, name)? {
                Some(field) => return self.again(&field.value).map(|value| Some(self.captured(level, value))),
                None if relation.is_some_and(|relation| scope.has_relation(relation)) => {
                    return Err(no_column(&format!("{}.{name}", relation.unwrap_or_default())));
                }
                None => {}
            }
        }
        Ok(None)
    }

    /// The names and values of `relation.*`.
    pub(super) fn whole_row(&mut self, relation: &str) -> Option<Vec<(String, Typed)>> {
        let level = (0..=self.outer.len()).rfind(|&level| self.scope_at(level).has_relation(relation))?;
        let scope = self.scope_at(level).clone();
        Some(
            scope
                .star(Some(relation))
                .map(|field| (field.name.clone(), self.captured(level, field.value.clone())))
                .collect(),
        )
    }

    /// A relation's row as one value.
    pub(super) fn whole_record(&mut self, relation: &str) -> Result<Option<Typed>> {
        let Some(record) = self.whole_row(relation).map(|fields| self.record(fields)).transpose()? else {
            return Ok(None);
        };
        match self.lookup(Some(relation), FOUND) {
            Ok(Some(found)) => self.choose(vec![found.expr.is_not_null()], vec![record], relation).map(Some),
            _ => Ok(Some(record)),
        }
    }

    fn scope_at(&self, level: usize) -> &Scope {
        self.outer.get(level).map_or(&self.select.scope, |outer| &outer.scope)
    }

    /// Passes a value of an outer query in through each subquery between it and here.
    fn captured(&mut self, level: usize, mut value: Typed) -> Typed {
        for at in level..self.outer.len() {
            if value.expr.as_literal().is_some() {
                break;
            }
            let known = self.outer[at].captured.iter().find(|(known, _)| *known == value).map(|(_, id)| id.clone());
            let id = known.unwrap_or_else(|| {
                let id = self.fresh("$outer");
                self.outer[at].captured.push((value.clone(), id.clone()));
                id
            });
            value = Typed::placeholder(id, value.kind);
        }
        value
    }

    /// Binds something that cannot see the outer queries from `level` on, such as a view.
    pub(super) fn hiding_from<T>(&mut self, level: usize, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let hidden: Vec<_> = self.outer[level..].iter_mut().map(|outer| std::mem::take(&mut outer.scope)).collect();
        let result = bind(self);
        self.outer[level..].iter_mut().zip(hidden).for_each(|(outer, scope)| outer.scope = scope);
        result
    }

    pub(super) fn column_reference(&mut self, path: &[ast::Ident]) -> Result<Typed> {
        let names: Vec<_> = path.iter().map(folded).collect();
        let (relation, name) = (names.len().checked_sub(2).map(|at| names[at].as_str()), &names[names.len() - 1]);
        if let Some(value) = self.lookup(relation, name)? {
            return Ok(value);
        }
        match relation {
            Some(relation) => Err(no_relation(relation)),
            None if path[0].quote_style.is_none() && ["current_schema", "current_role"].contains(&name.as_str()) => {
                self.call(name, Vec::new())
            }
            None => self.whole_record(name)?.ok_or_else(|| no_column(name)),
        }
    }

    pub fn record(&mut self, fields: Vec<(String, Typed)>) -> Result<Typed> {
        let fields =
            fields.into_iter().map(|(name, value)| Ok((name, self.settled(value)?))).collect::<Result<Vec<_>>>()?;
        let kind = Type::Record(fields.iter().map(|(name, value)| (name.clone(), value.kind.clone())).collect());
        self.apply(crate::functions::records::make(kind), fields.into_iter().map(|(_, value)| value).collect())
    }
}

pub fn no_column(name: &str) -> Error {
    Error::new(ErrorKind::UndefinedColumn, format!("column \"{name}\" does not exist"))
}

pub fn no_relation(name: &str) -> Error {
    Error::new(ErrorKind::UndefinedTable, format!("missing FROM-clause entry for table \"{name}\""))
}
