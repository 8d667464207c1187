//! Functions that choose among their arguments, whatever the type.

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, Operator, cast};

use super::{Function, Table, records};
use crate::bind::{Binder, Coercion, Typed};
use crate::{Result, Type};

const MAX_CHOICES: usize = 100;

pub fn add(table: &mut Table) {
    table.add_rule("coalesce nvl ifnull", first_known);
    table.add_rule("greatest least", extreme);
    table.add_rule("nullif", |binder, name, arguments| {
        let [value, other] = arguments else { return Ok(None) };
        let kind = binder
            .common_type(&[&value.kind, &other.kind], name)
            .ok()
            .filter(|kind| !(kind.is_integer() && value.kind.is_integer()));
        let own = kind.map_or_else(
            || value.kind.clone(),
            |kind| if matches!(kind, Type::Numeric(_)) { Type::NUMERIC } else { kind },
        );
        let result = binder.again(value).and_then(|value| binder.cast(value, &own, Coercion::Implicit))?;
        let is_equal = binder.compare(value.clone(), Operator::Eq, other.clone())?;
        binder.choose(vec![is_equal.is_not_true()], vec![result], name).map(Some)
    });
    table.add_rule("num_nulls num_nonnulls", |binder, name, arguments| {
        let test = if name == "num_nulls" { Expr::is_null } else { Expr::is_not_null };
        let ones = arguments.iter().map(|each| Ok(cast(test(binder.settled(each.clone())?.expr), Type::Int4.arrow())));
        Ok(ones
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .reduce(|a, b| a + b)
            .map(|expr| Typed { expr, kind: Type::Int4 }))
    });
    table.add_rule("row", |binder, _, arguments| {
        binder.record((1..).map(|at| format!("f{at}")).zip(arguments.to_vec()).collect()).map(Some)
    });
    table.add_rule("pg_typeof", |_, _, arguments| {
        Ok(<&[_; 1]>::try_from(arguments).ok().map(|[value]| Typed::literal(value.kind.oid().into(), Type::RegType)))
    });
}

fn first_known(binder: &mut Binder, name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    let (mut values, kind) = binder.unify(arguments.to_vec(), &name.to_uppercase())?;
    values.retain(|value| !value.expr.as_literal().is_some_and(|literal| literal.is_null()));
    Ok(match &values[..] {
        [] => (!arguments.is_empty()).then(|| Typed::null(&kind)).transpose()?,
        [first, rest @ ..] if rest.is_empty() || first.expr.as_literal().is_some() => Some(first.clone()),
        // A CASE works out its arguments twice, but only for the rows that need them.
        [first, rest @ ..]
            if values.iter().any(|value| value.expr.is_volatile())
                || (is_choice(&first.expr) && rest.iter().all(|value| is_plain(&value.expr))) =>
        {
            Some(pick(binder, values.clone(), None)?)
        }
        [tried @ .., _] => {
            let tests = tried.iter().map(|value| Ok(binder.again(value)?.expr.is_not_null())).collect::<Result<_>>()?;
            Some(binder.choose(tests, values, name)?)
        }
    })
}

fn is_plain(expr: &Expr) -> bool {
    matches!(expr, Expr::Column(_) | Expr::Literal(..))
}

fn is_choice(expr: &Expr) -> bool {
    expr.exists(|part| Ok(matches!(part, Expr::Case(_)))).unwrap_or(true)
}

fn extreme(binder: &mut Binder, name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    let (values, _) = binder.unify(arguments.to_vec(), &name.to_uppercase())?;
    let wanted = if name == "greatest" { std::cmp::Ordering::Greater } else { std::cmp::Ordering::Less };
    (!values.is_empty()).then(|| pick(binder, values, Some(wanted))).transpose()
}

/// The first value that is not NULL, unless a later one compares to it as `wanted`.
fn pick(binder: &mut Binder, values: Vec<Typed>, wanted: Option<std::cmp::Ordering>) -> Result<Typed> {
    if values.len() > MAX_CHOICES {
        return Err(crate::Error::sql("54023", format!("cannot choose among more than {MAX_CHOICES} values")));
    }
    let (count, mut arguments) = (values.len(), values.clone());
    for value in values.into_iter().filter(|_| wanted.is_some()) {
        let key = binder.ordering_key(value.clone())?;
        if key != value {
            arguments.push(binder.again(&key)?);
        }
    }
    let function = Function::new(&format!("pick {wanted:?}()"), arguments[0].kind.clone(), move |call| {
        let keys = call.arrays.len() - count;
        let orders = (0..count * count)
            .filter(|_| wanted.is_some())
            .map(|pair| records::order(&call.arrays[keys + pair / count], &call.arrays[keys + pair % count]));
        let orders = orders.collect::<Result<Vec<_>>>()?;
        let best = |row| {
            let known =
                (0..count).map(|at| (at, call.place(at, row))).filter(|&(at, place)| call.arrays[at].is_valid(place));
            let beats = |new: (usize, usize), old: (usize, usize)| {
                orders.get(new.0 * count + old.0).is_some_and(|order| Some(order(new.1, old.1)) == wanted)
            };
            known.reduce(|old, new| if beats(new, old) { new } else { old }).unwrap_or((0, call.place(0, row)))
        };
        let arrays: Vec<_> = call.arrays[..count].iter().map(AsRef::as_ref).collect();
        Ok(datafusion::arrow::compute::interleave(&arrays, &(0..call.rows).map(best).collect::<Vec<_>>())?)
    });
    binder.apply(function, arguments)
}
