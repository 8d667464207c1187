//! Exact numbers. A result has a fixed scale where PostgreSQL's scale is the same in every row, and is then computed
//! on plain 128-bit integers. Otherwise, as after a division, each value carries its own.

use datafusion::arrow::datatypes::i256;
use datafusion::common::ScalarValue;
use logmill_values::numeric::{Pattern, size_pretty};

use super::kinds::*;
use super::{Function, Nature, Table};
use crate::bind::{Binder, Typed};
use crate::{Error, Result, Type};

/// This leaves 26 digits before the point.
pub const MAX_FIXED_SCALE: u8 = 12;
/// Values that have scales of their own are added up at this one.
const SUM_SCALE: u8 = 40;
/// Of a sum's 76 digits, these leave room for 10^11 rows.
const MAX_TERM_DIGITS: u32 = 65;

impl Compile for Pattern {
    fn compile(text: &str) -> Result<Pattern> {
        Ok(Pattern::new(text)?)
    }
}

pub fn add(table: &mut Table) {
    table.add_typed_rule("+ - *", &[Type::NUMERIC, Type::NUMERIC], arithmetic);
    table.add_typed_rule("floor ceil ceiling round trunc", &[Type::NUMERIC], rounding);
    table.add_typed_rule("round trunc", &[Type::NUMERIC, Type::Int4], rounding);
    table.add_typed_rule("+ - abs @", &[Type::NUMERIC], |binder, name, arguments| {
        let change: fn(Numeric) -> Numeric = match name {
            "+" => return Ok(Some(arguments[0].clone())),
            "-" => Numeric::neg,
            _ => Numeric::abs,
        };
        binder.apply(unary(name, scale(&arguments[0].kind), move |a| Ok(change(a))), arguments.to_vec()).map(Some)
    });
    functions! { table, call, out;
        Monotonic "/"(a: Numeric, b: Numeric) -> Numeric = a.div(b)?;
        "% mod"(a: Numeric, b: Numeric) -> Numeric = a.rem(b)?;
        "div"(a: Numeric, b: Numeric) -> Numeric = a.div_trunc(b)?;
        "sign"(a: Numeric) -> Numeric = a.sign();
        "sqrt"(a: Numeric) -> Numeric = a.sqrt()?;
        "exp"(a: Numeric) -> Numeric = a.exp()?;
        "ln"(a: Numeric) -> Numeric = a.ln()?;
        "log log10"(a: Numeric) -> Numeric = a.log10()?;
        "log"(base: Numeric, a: Numeric) -> Numeric = a.log(base)?;
        "^ power pow"(a: Numeric, b: Numeric) -> Numeric = a.power(b)?;
        "scale"(a: Numeric) -> i32 = i32::from(a.scale());
        "min_scale"(a: Numeric) -> i32 = i32::from(a.trim_scale().scale());
        "trim_scale"(a: Numeric) -> Numeric = a.trim_scale();
        "width_bucket"(a: Numeric, low: Numeric, high: Numeric, count: i32) -> i32 = a.width_bucket(low, high, count)?;
        "factorial"(a: i64) -> Numeric = match a {
            0.. => (1..=a).try_fold(Numeric::ONE, |product, each| product.mul(each.into()))?,
            _ => Err(Error::sql("22003", "factorial of a negative number is undefined"))?,
        };
        "to_char"(a: Numeric, pattern: Compiled<Pattern>) -> Text = out.text(|out| pattern.format(a, out))?;
        "to_char"(a: i32, pattern: Compiled<Pattern>) -> Text = out.text(|out| pattern.format_i64(a.into(), out))?;
        "to_char"(a: i64, pattern: Compiled<Pattern>) -> Text = out.text(|out| pattern.format_i64(a, out))?;
        "to_char"(a: f64, pattern: Compiled<Pattern>) -> Text = out.text(|out| pattern.format_f64(a, out))?;
        "to_number"(text: Text, pattern: Compiled<Pattern>) -> Numeric = pattern.parse(text)?;
        "pg_size_pretty"(bytes: i64) -> Text = size_pretty(bytes.into())?;
        "pg_size_pretty"(bytes: Numeric) -> Text = size_pretty(bytes)?;
        "float_rank()"(a: f64) -> i64 = in_float_order(if a.is_nan() { f64::NAN } else { a }.to_bits() as i64);
        "ranked_float()"(a: i64) -> f64 = f64::from_bits(in_float_order(a) as u64);
        Monotonic "key()"(a: Numeric) -> i256 = a.key();
        "variance()"(count: i64, sum: Numeric, squares: Numeric, sample: bool, root: bool) -> Numeric = Numeric::variance(count, sum, squares, sample, root)?;
    }
}

fn scale(kind: &Type) -> Option<u8> {
    if let Type::Numeric(Some((_, scale))) = kind { Some(*scale) } else { None }
}

/// Makes a function that gives digits into one that gives a numeric of that size.
pub fn sized(digits: Function, (precision, scale): (u8, u8)) -> Function {
    let (kind, nature) = (Type::Numeric(Some((precision, scale))), digits.nature);
    Function::new(&digits.name.clone(), kind.clone(), move |call| Ok(rescaled(digits.run(call)?, &kind)))
        .of_nature(nature)
}

#[inline]
fn fitting(digits: Option<i128>) -> Result<i128> {
    digits.filter(|digits| digits.unsigned_abs() < 10_u128.pow(Type::MAX_PRECISION.into())).ok_or_else(too_long)
}

#[cold]
fn too_long() -> Error {
    Error::unsupported("a numeric result with this many digits")
}

/// Its results have the `scale` if there is one.
fn unary(
    name: &str,
    scale: Option<u8>,
    change: impl Fn(Numeric) -> Result<Numeric> + Send + Sync + 'static,
) -> Function {
    match scale {
        Some(scale) => {
            let digits = function!(call, out; name, (a: Numeric) -> i128 = change(a)?.to_fixed(Type::MAX_PRECISION, scale).map_err(|_| too_long())?);
            sized(digits, (Type::MAX_PRECISION, scale))
        }
        None => function!(call, out; name, (a: Numeric) -> Numeric = change(a)?),
    }
}

fn arithmetic(binder: &mut Binder, name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    let scales = scale(&arguments[0].kind).zip(scale(&arguments[1].kind));
    let fixed = scales
        .map(|(a, b)| (a, b, if name == "*" { a + b } else { a.max(b) }))
        .filter(|(.., result)| *result <= MAX_FIXED_SCALE);
    let function = match (name, fixed) {
        ("*", Some((.., scale))) => sized(
            function!(call, out; name, (a: i128, b: i128) -> i128 = fitting(product(a, b))?),
            (Type::MAX_PRECISION, scale),
        ),
        (_, Some((left, right, scale))) => {
            let (left, right) = (
                10_i128.pow((scale - left).into()),
                10_i128.pow((scale - right).into()) * if name == "-" { -1 } else { 1 },
            );
            let sum = move |a, b| product(a, left)?.checked_add(product(b, right)?);
            sized(
                function!(call, out; name, (a: i128, b: i128) -> i128 = fitting(sum(a, b))?),
                (Type::MAX_PRECISION, scale),
            )
        }
        ("+", _) => function!(call, out; name, (a: Numeric, b: Numeric) -> Numeric = a.add(b)?),
        ("-", _) => function!(call, out; name, (a: Numeric, b: Numeric) -> Numeric = a.sub(b)?),
        _ => function!(call, out; name, (a: Numeric, b: Numeric) -> Numeric = a.mul(b)?),
    };
    binder.apply(function.of_nature(Nature::Monotonic), arguments.to_vec()).map(Some)
}

/// Checking a 128-bit product is slow, and most need no check.
#[inline]
fn product(a: i128, b: i128) -> Option<i128> {
    if i64::try_from(a).is_ok() && i64::try_from(b).is_ok() { Some(a.wrapping_mul(b)) } else { a.checked_mul(b) }
}

fn rounding(binder: &mut Binder, name: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
    let round: fn(Numeric, i32) -> logmill_values::Result<Numeric> = match name {
        "round" => Numeric::round,
        "trunc" => Numeric::trunc,
        "floor" => |a, _| Ok(a.floor()),
        _ => |a, _| Ok(a.ceil()),
    };
    let places = match arguments.get(1).map(|places| places.expr.as_literal()) {
        None => 0,
        Some(Some(&ScalarValue::Int32(Some(places @ 0..=12)))) => places,
        Some(_) => {
            return binder
                .apply(
                    function!(call, out; name, (a: Numeric, places: i32) -> Numeric = round(a, places)?),
                    arguments.to_vec(),
                )
                .map(Some);
        }
    };
    let function = unary(name, Some(places as u8), move |a| Ok(round(a, places)?));
    binder.apply(function.of_nature(Nature::Monotonic), vec![arguments[0].clone()]).map(Some)
}

/// `floor(a / b)` of two numerics of fixed scale.
pub fn floor_of_quotient() -> Function {
    let quotient = Function::new("/", i128::kind(), |call| {
        let [left, right] = [0, 1].map(|at| scale(&call.types[at]).unwrap_or(0));
        let [up, down] = [right, left].map(|scale| 10_i64.checked_pow(scale.into()));
        let quick = move |a: i128, b: i128| {
            let (a, b) = (
                i64::try_from(a).ok()?.checked_mul(up?)?,
                i64::try_from(b).ok()?.checked_mul(down?).filter(|b| *b > 0)?,
            );
            // PostgreSQL rounds the quotient to 16 digits or more first, which can carry it up to the next integer.
            ((b - a.rem_euclid(b)).unsigned_abs() > a.unsigned_abs() / 10_u64.pow(15)).then(|| a.div_euclid(b).into())
        };
        let exact = move |a, b| {
            Ok::<_, Error>(Numeric::new(a, left).div(Numeric::new(b, right))?.floor().to_fixed(Type::MAX_PRECISION, 0)?)
        };
        function!(call, out; "", (a: i128, b: i128) -> i128 = quick(a, b).map_or_else(|| exact(a, b), Ok)?).run(call)
    });
    quotient.of_nature(Nature::Monotonic)
}

/// The cast to `numeric(precision, scale)`.
pub fn fixed(size @ (precision, scale): (u8, u8)) -> Function {
    let rounded = sized(function!(call, out; "numeric", (a: Numeric) -> i128 = a.to_fixed(precision, scale)?), size);
    let cast = Function::new("numeric", rounded.result.clone(), move |call| match call.types[0] {
        Type::Numeric(Some((own_precision, own_scale))) if own_scale == scale && own_precision <= precision => {
            Ok(rescaled(call.arrays[0].clone(), &rounded.result))
        }
        _ => rounded.run(call),
    });
    cast.of_nature(Nature::Monotonic)
}

/// Stores each value with its scale.
pub fn free() -> Function {
    function!(call, out; "numeric()", (a: Numeric) -> Numeric = a).of_nature(Nature::Monotonic)
}

/// A constant has one scale.
pub fn with_own_scale(constant: Typed) -> Typed {
    let Some(ScalarValue::Decimal256(Some(bits), ..)) = constant.expr.as_literal() else { return constant };
    let scale = Numeric::from_bits(*bits).scale();
    match (scale <= Type::MAX_PRECISION)
        .then(|| Numeric::from_bits(*bits).to_fixed(Type::MAX_PRECISION, scale).ok())
        .flatten()
    {
        Some(digits) => Typed::literal(
            ScalarValue::Decimal128(Some(digits), Type::MAX_PRECISION, scale as i8),
            Type::Numeric(Some((Type::MAX_PRECISION, scale))),
        ),
        None => constant,
    }
}

fn power_of_ten(exponent: u32) -> i256 {
    i256::from_i128(10).wrapping_pow(exponent)
}

/// A value as a 256-bit integer that can be added to many others without overflow.
pub fn term(size: Option<(u8, u8)>) -> Function {
    if size.is_some() {
        return function!(call, out; "term()", (a: i128) -> i256 = i256::from_i128(a));
    }
    let powers: Vec<_> = (0..=SUM_SCALE)
        .rev()
        .map(|shift| [shift.into(), MAX_TERM_DIGITS - u32::from(shift)].map(power_of_ten))
        .collect();
    function!(call, out; "term()", (a: Numeric) -> i256 = match powers.get(usize::from(a.scale())) {
        Some([factor, bound]) if a.mantissa().wrapping_abs() < *bound => a.mantissa().wrapping_mul(*factor),
        _ => Err(too_long())?,
    })
}

/// The numeric that a sum of [`term`]s stands for, with the given scale.
pub fn total(size: Option<(u8, u8)>) -> Function {
    function!(call, out; "total()", (sum: i256, scale: i32) -> Numeric = {
        let digits = sum.wrapping_div(power_of_ten(if size.is_some() { 0 } else { u32::from(SUM_SCALE) - scale as u32 }));
        digits.to_i128().map_or_else(|| Numeric::parse(&format!("{digits}e-{scale}")), |digits| Ok(Numeric::new(digits, scale as u8)))?
    })
}

/// Turns a float's bits into an integer that is ordered as the float is, and back.
pub fn in_float_order(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}
