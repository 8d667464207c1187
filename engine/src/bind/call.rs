//! Calls: which function of a name is meant, by PostgreSQL's rules for overloads.

use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::cast::{coercion, is_preferred};
use super::{Binder, Coercion, Typed, refuse};
use crate::functions::{self, Body, Function, Overload};
use crate::statement::{Name, folded};
use crate::{Error, Result, Type, builtin};

/// The names of the parameters of `make_interval`, the one function that is usually called with them.
const INTERVAL_PARTS: [&str; 7] = ["years", "months", "weeks", "days", "hours", "mins", "secs"];

impl Binder {
    pub(super) fn function(&mut self, call: &ast::Function) -> Result<Typed> {
        let name = self.function_name(&call.name)?;
        let list = match &call.args {
            FunctionArguments::None => return self.call(&name, Vec::new()),
            FunctionArguments::Subquery(query) if name == "array" => return self.array_of_query(query),
            FunctionArguments::Subquery(query) => {
                return self.scalar(query).and_then(|value| self.call(&name, vec![value]));
            }
            FunctionArguments::List(list) => list,
        };
        refuse(call.null_treatment.is_some(), "IGNORE NULLS")?;
        if call.over.is_some() || super::aggregate::exists(&name) {
            return self.aggregate_or_window(&name, call, list);
        }
        refuse(
            !call.within_group.is_empty() && super::foreign::window(&name).is_some(),
            "a hypothetical-set aggregate",
        )?;
        if call.filter.is_some()
            || !call.within_group.is_empty()
            || !list.clauses.is_empty()
            || list.duplicate_treatment.is_some()
        {
            return Err(Error::sql("42809", format!("{name} is not an aggregate function")));
        }
        let arguments = self.arguments(&name, &list.args)?;
        let Some(lists) = self.set_columns(&name, &arguments)? else { return self.call(&name, arguments) };
        let mut columns = Vec::new();
        for (shown, Typed { expr, kind }) in lists {
            let fresh = self.fresh(&name);
            let sets = self.select.sets.as_mut().ok_or_else(|| Error::unsupported("a set-returning function here"))?;
            refuse(
                expr.column_refs().iter().any(|read| sets.iter().any(|(_, name)| *name == read.name)),
                "nesting set-returning functions",
            )?;
            let expr = super::aggregate::collected(sets, expr, fresh);
            columns.push((shown.to_owned(), Typed { expr, kind: kind.element().cloned().unwrap_or(Type::Unknown) }));
        }
        if columns.len() == 1 { Ok(columns.remove(0).1) } else { self.record(columns) }
    }

    /// A name with brackets in it is for logmill's own SQL.
    pub(super) fn function_name(&self, name: &ast::ObjectName) -> Result<String> {
        match Name::of(name)? {
            Name { schema, name }
                if schema.as_deref().is_none_or(builtin::is_schema)
                    && (self.source.is_builtin() || functions::is_public(&name)) =>
            {
                Ok(name)
            }
            other => Err(Error::sql("42883", format!("function {other} does not exist"))),
        }
    }

    pub(super) fn arguments(&mut self, function: &str, written: &[FunctionArg]) -> Result<Vec<Typed>> {
        let mut arguments = Vec::new();
        if function == "make_interval" {
            arguments.resize(INTERVAL_PARTS.len(), Typed::int(0));
        }
        for (position, argument) in written.iter().enumerate() {
            let (at, value) = match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => (Some(position), self.expression(value)?),
                FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(name)) => {
                    let name = Name::of(name)?.name;
                    (Some(position), self.whole_record(&name)?.ok_or_else(|| super::scope::no_relation(&name))?)
                }
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } if function == "make_interval" => {
                    (INTERVAL_PARTS.iter().position(|part| *part == folded(name)), self.expression(value)?)
                }
                _ => return Err(Error::unsupported(format!("{argument} as an argument of {function}"))),
            };
            match at.ok_or_else(|| no_function(function, &[]))? {
                at if at < arguments.len() => arguments[at] = value,
                _ => arguments.push(value),
            }
        }
        Ok(arguments)
    }

    /// A function or an operator. Logmill's own come first, and DataFusion's serve for the names that are left.
    pub fn call(&mut self, name: &str, arguments: Vec<Typed>) -> Result<Typed> {
        let (rule, overloads) = (functions::rule(name), functions::overloads(name)?);
        if let Some(value) = rule.map(|rule| rule(self, name, &arguments)).transpose()?.flatten() {
            return Ok(value);
        }
        if rule.is_none() && overloads.is_empty() {
            return match (Type::named(name), &arguments[..]) {
                (Some(kind), [only]) => self.cast(only.clone(), &kind, Coercion::Explicit),
                _ => self.foreign_call(name, arguments),
            };
        }
        let types: Vec<_> = arguments.iter().map(|argument| &argument.kind).collect();
        let mut found = choose(&overloads, &types, !name.starts_with(char::is_alphabetic));
        let mut allowed = Coercion::Implicit;
        if found.is_empty() && self.lenient {
            // In a log, a number may have come as text, and text as a number.
            let other = |to: Type| {
                types
                    .iter()
                    .map(|kind| {
                        if kind.is_text() == (to != Type::Text) && **kind != Type::Unknown {
                            to.clone()
                        } else {
                            (*kind).clone()
                        }
                    })
                    .collect()
            };
            let first_as_text =
                [Type::Text].into_iter().chain(types.iter().skip(1).map(|kind| (*kind).clone())).collect();
            let attempts: [Vec<Type>; 4] =
                [first_as_text, other(Type::Text), other(Type::NUMERIC), other(Type::TimestampTz)];
            found = attempts
                .iter()
                .map(|types| choose(&overloads, &types.iter().collect::<Vec<_>>(), true))
                .find(|found| found.len() == 1)
                .unwrap_or_default();
            allowed = Coercion::Explicit;
        }
        let overload = match found[..] {
            [only] => only,
            [] => return Err(no_function(name, &arguments)),
            _ => return Err(Error::sql("42725", format!("{} is not unique: add a cast", signature(name, &arguments)))),
        };
        let arguments =
            arguments.into_iter().zip(&overload.parameters).map(|(argument, kind)| self.cast(argument, kind, allowed));
        let arguments = arguments.collect::<Result<_>>()?;
        match &overload.body {
            Body::Function(function) => self.apply(function.clone(), arguments),
            Body::Rule(rule) => rule(self, name, &arguments)?.ok_or_else(|| no_function(name, &arguments)),
            Body::Sql(body, result) => {
                self.inline(body, arguments).and_then(|value| self.cast(value, result, Coercion::Explicit))
            }
        }
    }

    /// Calls a function whose arguments have its types. With constant ones it is worked out at once.
    pub fn apply(&mut self, function: Function, arguments: Vec<Typed>) -> Result<Typed> {
        self.volatile_calls += usize::from(function.is_volatile() || (self.lenient && function.reads_session()));
        Ok(function.applied(&self.caller, arguments))
    }
}

/// The overloads that fit the types best. One is an answer.
fn choose<'a>(overloads: &[&'a Overload], types: &[&Type], is_operator: bool) -> Vec<&'a Overload> {
    let pairs = |overload: &'a Overload| types.iter().copied().zip(&overload.parameters);
    let fits = |overload: &&'a Overload| {
        overload.parameters.len() == types.len()
            && pairs(overload).all(|(from, to)| coercion(from, to) == Some(Coercion::Implicit))
    };
    let mut found: Vec<_> = overloads.iter().copied().filter(fits).collect();
    let known: Vec<_> = types.iter().filter(|kind| ***kind != Type::Unknown).collect();
    let all_as_known = |overload: &'a Overload| {
        known.first().is_some_and(|known| overload.parameters.iter().all(|kind| kind.is(known)))
    };
    let mut keep_best = |score: &dyn Fn(&'a Overload) -> usize| {
        let best = found.iter().map(|overload| score(overload)).max();
        found.retain(|overload| Some(score(overload)) == best);
    };
    keep_best(&|overload| usize::from(is_operator && known.len() == 1 && all_as_known(overload)));
    keep_best(&|overload| pairs(overload).filter(|(from, to)| from.is(to)).count());
    keep_best(&|overload| {
        pairs(overload)
            .filter(|(from, to)| from.is(to) || (from.category() == to.category() && is_preferred(to)))
            .count()
    });
    for at in (0..types.len()).filter(|&at| *types[at] == Type::Unknown) {
        let has_text = found.iter().any(|overload| overload.parameters[at].category() == 'S');
        found.retain(|overload| !has_text || overload.parameters[at].category() == 'S');
        let is_one_category =
            found.iter().all(|overload| overload.parameters[at].category() == found[0].parameters[at].category());
        if is_one_category && found.iter().any(|overload| is_preferred(&overload.parameters[at])) {
            found.retain(|overload| is_preferred(&overload.parameters[at]));
        }
    }
    if found.len() > 1 && found.iter().any(|overload| all_as_known(overload)) {
        found.retain(|overload| all_as_known(overload));
    }
    found
}

fn signature(name: &str, arguments: &[Typed]) -> String {
    let types: Vec<_> = arguments.iter().map(|argument| argument.kind.to_string()).collect();
    match &types[..] {
        _ if name.starts_with(|c: char| c.is_alphabetic() || c == '_') => {
            format!("function {}({})", name.trim_end_matches(['[', ']', '(', ')']), types.join(", "))
        }
        [left, right] => format!("operator {left} {name} {right}"),
        _ => format!("operator {name} {}", types.join(", ")),
    }
}

pub fn no_function(name: &str, arguments: &[Typed]) -> Error {
    Error::sql("42883", format!("{} does not exist", signature(name, arguments)))
}

/// For a name that logmill has no function of.
pub fn unknown_function(name: &str, arguments: &[Typed]) -> Error {
    if functions::is_missing(name) {
        Error::unsupported(signature(name, arguments))
    } else {
        no_function(name, arguments)
    }
}
