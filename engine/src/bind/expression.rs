//! Each form of expression. Most are a call of a function or an operator under another spelling.

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::expr::{InList, Like};
use datafusion::logical_expr::{BinaryExpr, Case, Expr, Operator, binary_expr, case, cast, lit};
use datafusion::sql::sqlparser::ast::{self, AccessExpr, BinaryOperator, CeilFloorKind, Subscript, UnaryOperator};

use super::compare::comparison;
use super::{Binder, Coercion, Typed, names, refuse, written_type};
use crate::functions::records;
use crate::statement::{Name, folded};
use crate::{Error, ErrorKind, Result, Type};

/// Those that compare bytes.
const COLLATIONS: [&str; 4] = ["C", "POSIX", "default", "ucs_basic"];

impl Binder {
    pub(super) fn condition(&mut self, expression: &ast::Expr, clause: &str) -> Result<Expr> {
        match self.expression(expression)? {
            value if matches!(value.kind, Type::Bool | Type::Unknown) || self.lenient && value.kind == Type::Text => {
                Ok(self.cast(value, &Type::Bool, Coercion::Explicit)?.expr)
            }
            other => {
                Err(Error::sql("42804", format!("argument of {clause} must be type boolean, not type {}", other.kind)))
            }
        }
    }

    /// Chains of operators nest deeply, so this keeps little on the stack and leaves the rest to other functions.
    pub(super) fn expression(&mut self, expression: &ast::Expr) -> Result<Typed> {
        self.spend(1)?;
        match expression {
            ast::Expr::BinaryOp { left, op: op @ (BinaryOperator::And | BinaryOperator::Or), right } => {
                let (clause, join): (_, fn(_, _) -> _) =
                    if *op == BinaryOperator::And { ("AND", Expr::and) } else { ("OR", Expr::or) };
                let (left, right) = (self.condition(left, clause)?, self.condition(right, clause)?);
                let right =
                    if clause == "AND" || matches!(left, Expr::InList(InList { negated: true, .. }) | Expr::Not(_)) {
                        kept_apart(&left, right)
                    } else {
                        right
                    };
                Ok(Typed::bool(join(left, right)))
            }
            ast::Expr::BinaryOp { left, op, right } => self.binary(left, op, right),
            ast::Expr::Nested(inner) => self.expression(inner),
            ast::Expr::Identifier(name) => self.column_reference(std::slice::from_ref(name)),
            ast::Expr::CompoundIdentifier(path) => self.dotted(path, true),
            ast::Expr::Value(value) => self.literal(&value.value),
            ast::Expr::Function(call) => self.function(call),
            ast::Expr::Cast { kind, expr, data_type, format: None, .. } => self.written_cast(kind, expr, data_type),
            ast::Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            _ => match self.test(expression)? {
                Some(test) => Ok(Typed::bool(test)),
                None => self.special_form(expression),
            },
        }
    }

    fn binary(&mut self, left: &ast::Expr, op: &BinaryOperator, right: &ast::Expr) -> Result<Typed> {
        let symbol = symbol(op);
        if let Some(op) = comparison(&symbol) {
            let (left, right) = (self.row(left)?, self.row(right)?);
            return self.compare_rows(left, op, right).map(Typed::bool);
        }
        let (left, right) = match *op {
            BinaryOperator::Overlaps => (self.row(left)?, self.row(right)?),
            _ => (vec![self.expression(left)?], vec![self.expression(right)?]),
        };
        self.operator(&symbol.to_lowercase(), [left, right].concat())
    }

    pub(super) fn operator(&mut self, symbol: &str, mut operands: Vec<Typed>) -> Result<Typed> {
        if let Some(op) = comparison(symbol) {
            return self.compare(operands.remove(0), op, operands.remove(0)).map(Typed::bool);
        }
        if !["~~", "~~*", "!~~", "!~~*"].contains(&symbol) {
            return self.call(symbol, operands);
        }
        if !self.lenient && operands.iter().any(|operand| !operand.kind.is_text() && operand.kind != Type::Unknown) {
            return Err(super::call::no_function(symbol, &operands));
        }
        let pattern = operands[1].expr.as_literal().and_then(|pattern| pattern.try_as_str()?).unwrap_or("");
        if pattern.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1 {
            return Err(Error::sql("22025", "LIKE pattern must not end with escape character"));
        }
        let mut text =
            || self.cast(operands.remove(0), &Type::Text, Coercion::Explicit).map(|text| Box::new(text.expr));
        Ok(Typed::bool(Expr::Like(Like::new(symbol.starts_with('!'), text()?, text()?, None, symbol.ends_with('*')))))
    }

    /// The values of `(a, b)` or `ROW(a, b)`, or else the one value.
    pub(super) fn row(&mut self, expression: &ast::Expr) -> Result<Vec<Typed>> {
        match expression {
            ast::Expr::Nested(inner) => self.row(inner),
            ast::Expr::Tuple(parts) => parts.iter().map(|part| self.expression(part)).collect(),
            ast::Expr::Function(ast::Function { name, args: ast::FunctionArguments::List(list), .. })
                if name.to_string().eq_ignore_ascii_case("row") =>
            {
                self.arguments("row", &list.args)
            }
            _ => Ok(vec![self.expression(expression)?]),
        }
    }

    /// `None` unless it is one of the forms that give a boolean.
    fn test(&mut self, expression: &ast::Expr) -> Result<Option<Expr>> {
        use ast::Expr::*;
        let (test, negated) = match expression {
            IsTrue(inner) | IsNotTrue(inner) => {
                (self.condition(inner, "IS TRUE")?.is_true(), matches!(expression, IsNotTrue(_)))
            }
            IsFalse(inner) | IsNotFalse(inner) => {
                (self.condition(inner, "IS FALSE")?.is_false(), matches!(expression, IsNotFalse(_)))
            }
            IsUnknown(inner) | IsNotUnknown(inner) => {
                (self.condition(inner, "IS UNKNOWN")?.is_null(), matches!(expression, IsNotUnknown(_)))
            }
            IsNull(inner) | IsNotNull(inner) => {
                let test = if matches!(expression, IsNull(_)) { Expr::is_null } else { Expr::is_not_null };
                let mut values = self.row(inner)?;
                if let [record @ Typed { kind: Type::Record(fields), .. }] = &values.clone()[..] {
                    let field = |at| self.apply(records::field(&record.kind, at), vec![record.clone()]);
                    values = (0..fields.len()).map(field).collect::<Result<_>>()?;
                }
                (super::compare::all(values.into_iter().map(|value| test(value.expr)).collect()), false)
            }
            IsDistinctFrom(left, right) | IsNotDistinctFrom(left, right) => {
                let (left, right) = (self.row(left)?, self.row(right)?);
                (self.compare_rows(left, Operator::IsNotDistinctFrom, right)?, matches!(expression, IsDistinctFrom(..)))
            }
            UnaryOp { op: UnaryOperator::Not, expr } => (self.condition(expr, "NOT")?, true),
            Between { expr, negated, low, high } => {
                let (value, low, high) = (self.row(expr)?, self.row(low)?, self.row(high)?);
                let again = value.iter().map(|part| self.again(part)).collect::<Result<_>>()?;
                (
                    self.compare_rows(value, Operator::GtEq, low)?.and(self.compare_rows(
                        again,
                        Operator::LtEq,
                        high,
                    )?),
                    *negated,
                )
            }
            InList { expr, list, negated } => {
                let (value, list) = (self.row(expr)?, list.iter().map(|item| self.row(item)).collect::<Result<_>>()?);
                (self.in_list(value, list)?, *negated)
            }
            InSubquery { expr, subquery, negated } => {
                (self.row(expr).and_then(|value| self.any_of_query(value, "=", false, subquery))?, *negated)
            }
            AnyOp { left, compare_op, right, .. } | AllOp { left, compare_op, right } => {
                (self.quantified(left, &symbol(compare_op), matches!(expression, AllOp { .. }), right)?, false)
            }
            Like { negated, any, expr, pattern, escape_char } | ILike { negated, any, expr, pattern, escape_char } => {
                let symbol = format!(
                    "{}~~{}",
                    if *negated { "!" } else { "" },
                    if matches!(expression, ILike { .. }) { "*" } else { "" }
                );
                (self.like(expr, &symbol, *any, pattern, escape_char.as_ref())?, false)
            }
            SimilarTo { negated, expr, pattern, escape_char } => {
                let escape =
                    escape_char.as_ref().map_or(Ok(Typed::text("\\")), |escape| self.literal(&escape.value))?;
                let (text, pattern) = (self.expression(expr)?, self.expression(pattern)?);
                let pattern = self.call("similar_to_escape", vec![pattern, escape])?;
                (self.call("~", vec![text, pattern])?.expr, *negated)
            }
            Exists { subquery, negated } => (self.exists(subquery)?.expr, *negated),
            _ => return Ok(None),
        };
        Ok(Some(if negated { !test } else { test }))
    }

    fn like(
        &mut self,
        text: &ast::Expr,
        symbol: &str,
        any: bool,
        pattern: &ast::Expr,
        escape: Option<&ast::ValueWithSpan>,
    ) -> Result<Expr> {
        // sqlparser takes `ALL (…)` here for a function.
        if let ast::Expr::Function(ast::Function { name, args: ast::FunctionArguments::List(list), .. }) = pattern
            && let (true, [ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(patterns))]) =
                (name.to_string().eq_ignore_ascii_case("all"), &list.args[..])
        {
            return self.quantified(text, symbol, true, patterns);
        }
        if any {
            return self.quantified(text, symbol, false, pattern);
        }
        let (text, mut pattern) = (self.expression(text)?, self.expression(pattern)?);
        if let Some(escape) = escape {
            let escape = self.literal(&escape.value)?;
            pattern = self.call("like_escape", vec![pattern, escape])?;
        }
        Ok(self.operator(symbol, vec![text, pattern])?.expr)
    }

    fn special_form(&mut self, expression: &ast::Expr) -> Result<Typed> {
        use ast::Expr::*;
        let (name, parts): (&str, Vec<&ast::Expr>) = match expression {
            UnaryOp { op: UnaryOperator::Minus, expr } if let Some(number) = negated_number(expr) => {
                return self.literal(&ast::Value::Number(number, false));
            }
            UnaryOp { op, expr } => {
                return self.expression(expr).and_then(|value| self.call(&op.to_string(), vec![value]));
            }
            TypedString(typed) => {
                return self.written_cast(&ast::CastKind::Cast, &Value(typed.value.clone()), &typed.data_type);
            }
            Prefixed { prefix, value } => {
                return self.written_cast(
                    &ast::CastKind::Cast,
                    value,
                    &crate::statement::parse_type(&prefix.to_string())?,
                );
            }
            Interval(interval) => return self.interval(interval),
            Subquery(query) => return self.scalar(query),
            CompoundFieldAccess { root, access_chain } => return self.access(root, access_chain),
            Tuple(_) => return self.row(expression).and_then(|values| self.call("row", values)),
            Collate { expr, collation } => {
                refuse(!COLLATIONS.contains(&&*Name::of(collation)?.name), "a collation other than \"C\"")?;
                return self.expression(expr);
            }
            Extract { field, expr, .. } => {
                let (unit, value) = (Typed::text(field.to_string().trim_matches(['\'', '"'])), self.expression(expr)?);
                return self.call("extract", vec![unit, value]);
            }
            Array(array) => ("array[]", array.elem.iter().collect()),
            AtTimeZone { timestamp, time_zone } => ("timezone", vec![time_zone, timestamp]),
            Ceil { expr, field: CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime) } => ("ceil", vec![expr]),
            Floor { expr, field: CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime) } => {
                ("floor", vec![expr])
            }
            Position { expr, r#in } => ("strpos", vec![r#in, expr]),
            Substring { expr, substring_from: None, substring_for: Some(count), .. } => {
                let arguments = vec![self.expression(expr)?, Typed::int(1), self.expression(count)?];
                return self.call("substr", arguments);
            }
            Substring { expr, substring_from, substring_for, shorthand, .. } => {
                let rest = substring_from.iter().chain(substring_for);
                (
                    if *shorthand { "substr" } else { "substring" },
                    [expr].into_iter().chain(rest).map(AsRef::as_ref).collect(),
                )
            }
            Trim { trim_where, trim_what, expr, trim_characters } => {
                let rest = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                (names::trim_function(trim_where.as_ref()), [&**expr].into_iter().chain(rest).collect())
            }
            Overlay { expr, overlay_what, overlay_from, overlay_for } => (
                "overlay",
                [expr, overlay_what, overlay_from].into_iter().chain(overlay_for).map(AsRef::as_ref).collect(),
            ),
            _ => return Err(Error::unsupported(expression)),
        };
        let arguments = parts.into_iter().map(|part| self.expression(part)).collect::<Result<_>>()?;
        self.call(name, arguments)
    }

    fn written_cast(&mut self, kind: &ast::CastKind, inner: &ast::Expr, written: &ast::DataType) -> Result<Typed> {
        let (target, size) = written_type(written)?;
        let was_lenient = self.lenient;
        let value = match (inner, target.element()) {
            (ast::Expr::Array(array), Some(element)) => {
                let element =
                    |each| self.expression(each).and_then(|each| self.cast(each, element, Coercion::Explicit));
                let elements: Vec<_> = array.elem.iter().map(element).collect::<Result<_>>()?;
                if elements.is_empty() { Typed::text("{}") } else { self.call("array[]", elements)? }
            }
            _ => self.expression(inner)?,
        };
        self.lenient |= matches!(kind, ast::CastKind::TryCast | ast::CastKind::SafeCast);
        let value = self.cast(value, &target, Coercion::Explicit);
        self.lenient = was_lenient;
        match size {
            Some(size) => self.call("sized()", vec![value?, Typed::int(size)]).map(|value| value.relabelled(target)),
            None => value,
        }
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Typed> {
        let operand =
            operand.map(|operand| self.expression(operand).and_then(|operand| self.settled(operand))).transpose()?;
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for branch in branches {
            conditions.push(match &operand {
                Some(operand) => {
                    let (operand, value) = (self.again(operand)?, self.expression(&branch.condition)?);
                    self.compare(operand, Operator::Eq, value)?
                }
                None => self.condition(&branch.condition, "CASE/WHEN").and_then(|test| self.in_turn(test))?,
            });
            results.push(self.expression(&branch.result)?);
        }
        results.extend(otherwise.map(|otherwise| self.expression(otherwise)).transpose()?);
        self.choose(conditions, results, "CASE")
    }

    /// The result at the place of the first true condition, or else the one after the last, or else NULL.
    pub fn choose(&mut self, conditions: Vec<Expr>, mut results: Vec<Typed>, what: &str) -> Result<Typed> {
        // The type of ELSE counts first.
        let has_else = usize::from(results.len() > conditions.len());
        results.rotate_right(has_else);
        let (mut results, kind) = self.unify(results, what)?;
        results.rotate_left(has_else);
        // DataFusion turns a boolean CASE into AND and OR, which would work out a branch for rows that do not take it.
        let guards = kind == Type::Bool && results.iter().any(|result| result.expr.as_literal().is_none());
        let mut results = results
            .into_iter()
            .map(|result| Box::new(if guards { cast(result.expr, Type::Int2.arrow()) } else { result.expr }));
        let branches = conditions.into_iter().map(Box::new).zip(&mut results).collect();
        let case = Expr::Case(Case::new(None, branches, results.next()));
        Ok(Typed { expr: if guards { cast(case, kind.arrow()) } else { case }, kind })
    }

    /// Has the right side of `AND` or `OR`, if it may fail, worked out only for the rows that the left leaves open.
    /// This hides a condition from the optimizer, so those of `WHERE` are left to `run::careful`.
    pub(super) fn in_turn(&mut self, test: Expr) -> Result<Expr> {
        let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) = test else {
            return Ok(test);
        };
        let (left, right) = (self.in_turn(*left)?, self.in_turn(*right)?);
        if !may_fail(&right) {
            return Ok(binary_expr(left, op, right));
        }
        let (number, decides) = (|test| cast(test, Type::Int2.arrow()), lit(i16::from(op == Operator::Or)));
        let after_null =
            binary_expr(lit(ScalarValue::Boolean(None)), op, self.again(&Typed::bool(right.clone()))?.expr);
        let mut choice = case(number(left));
        let choice = choice.when(decides.clone(), decides).when(lit(i16::from(op == Operator::And)), number(right));
        Ok(cast({ choice }.otherwise(number(after_null))?, Type::Bool.arrow()))
    }

    /// `relation.column`, or else a column and fields of it, as Hive writes them.
    fn dotted(&mut self, path: &[ast::Ident], is_last: bool) -> Result<Typed> {
        self.column_reference(path).or_else(|error| {
            let has_fields = |value: &Typed| matches!(value.kind, Type::Record(_) | Type::Json);
            let mut columns = (1..path.len().min(4))
                .rev()
                .filter_map(|len| Some((self.column_reference(&path[..len]).ok().filter(has_fields)?, len)));
            let (value, len) = columns.next().filter(|_| error.kind == ErrorKind::UndefinedTable).ok_or(error)?;
            (len..path.len())
                .try_fold(value, |value, at| self.member(value, &path[at], is_last && at + 1 == path.len()))
        })
    }

    /// A field of JSON is text at the end of a chain.
    fn member(&mut self, value: Typed, name: &ast::Ident, is_last: bool) -> Result<Typed> {
        let name = folded(name);
        match &value.kind {
            Type::Json => self.call(if is_last { "->>" } else { "->" }, vec![value, Typed::text(&name)]),
            Type::Record(fields) if let Some(at) = fields.iter().position(|(known, _)| *known == name) => {
                self.apply(records::field(&value.kind, at), vec![value])
            }
            _ => Err(super::scope::no_column(&name)),
        }
    }

    /// `relation.column`, `(record).field`, `array[index]` and `array[low:high]`, in any chain.
    fn access(&mut self, root: &ast::Expr, chain: &[AccessExpr]) -> Result<Typed> {
        let field = |step: &AccessExpr| {
            if let AccessExpr::Dot(ast::Expr::Identifier(name)) = step { Some(name.clone()) } else { None }
        };
        let (mut value, rest) = match root {
            ast::Expr::Identifier(first) => {
                let path: Vec<_> = [first.clone()].into_iter().chain(chain.iter().map_while(field)).collect();
                (self.dotted(&path, path.len() > chain.len())?, &chain[path.len() - 1..])
            }
            _ => (self.expression(root)?, chain),
        };
        for (step, is_last) in rest.iter().zip((1..).map(|number| number == rest.len())) {
            value = match (step, &value.kind) {
                // It would be NULL in every row, where Hive gives the first item.
                (
                    AccessExpr::Subscript(Subscript::Index { index: ast::Expr::Value(index) }),
                    Type::Json | Type::Array(_),
                ) if matches!(root, ast::Expr::Identifier(_)) && index.to_string() == "0" => {
                    return Err(Error::sql("2202E", "arrays count from 1: the first item is [1], not [0]"));
                }
                (AccessExpr::Subscript(Subscript::Index { index }), Type::Json) => {
                    let index = self.expression(index)?;
                    let member = self.call("member()", vec![value, index])?;
                    if is_last {
                        self.call("#>>", vec![member, Typed::text("{}").relabelled(Type::Unknown)])?
                    } else {
                        member
                    }
                }
                (AccessExpr::Subscript(Subscript::Index { index }), _) => {
                    let index = self.expression(index)?;
                    self.call("element()", vec![value, index])?
                }
                (AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, stride: None }), _) => {
                    let mut bound = |bound: &Option<ast::Expr>, open| {
                        bound.as_ref().map_or(Ok(Typed::int(open)), |bound| self.expression(bound))
                    };
                    let arguments = vec![value, bound(lower_bound, 1)?, bound(upper_bound, i32::MAX)?];
                    self.call("slice()", arguments)?
                }
                (_, Type::Record(_) | Type::Json) if let Some(name) = field(step) => {
                    self.member(value, &name, is_last)?
                }
                _ => return Err(Error::sql("42809", format!("{step} does not apply to type {}", value.kind))),
            };
        }
        Ok(value)
    }
}

/// DataFusion merges two `IN` lists of one value, and if nothing is left of them it forgets that the value may be NULL.
fn kept_apart(left: &Expr, right: Expr) -> Expr {
    fn sought(test: &Expr) -> Option<&Expr> {
        match test {
            Expr::Not(inner) => sought(inner),
            Expr::InList(list) => Some(&list.expr),
            // It makes a list of `a = 1 OR a = 2`.
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
                member(right).filter(|value| member(left) == Some(value))
            }
            _ => None,
        }
    }
    fn member(test: &Expr) -> Option<&Expr> {
        match test {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, .. }) => Some(left),
            _ => sought(test),
        }
    }
    match sought(&right).is_some_and(|value| sought(left) == Some(value)) {
        true => super::compare::unmerged(right),
        false => right,
    }
}

pub fn may_fail(expr: &Expr) -> bool {
    expr.exists(|part| Ok(matches!(part, Expr::ScalarFunction(_)))).unwrap_or(true)
}

fn symbol(op: &BinaryOperator) -> String {
    match op {
        BinaryOperator::PGCustomBinaryOperator(path) => path.last().cloned().unwrap_or_default(),
        _ => op.to_string(),
    }
}

/// The sign is part of a number, so that the least integer is one.
fn negated_number(expression: &ast::Expr) -> Option<String> {
    match expression {
        ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(number, _), .. }) => Some(format!("-{number}")),
        _ => None,
    }
}
