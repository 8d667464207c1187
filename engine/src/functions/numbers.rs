//! Integers and floats. What overflows is an error, as is dividing by zero.

use logmill_values::Error as Fault;

use super::Table;
use super::kinds::*;
use crate::{Error, Result};

macro_rules! integers {
    ($table:ident: $($int:ty)*) => {$({
        let fits = |value: Option<$int>| value.ok_or_else(|| Fault::out_of_range(&<$int>::kind().to_string()));
        let divisor = |value: $int| if value == 0 { Err(Fault::division_by_zero()) } else { Ok(value) };
        functions! { $table, call, out;
            Monotonic "+"(a: $int, b: $int) -> $int = fits(a.checked_add(b))?;
            Monotonic "-"(a: $int, b: $int) -> $int = fits(a.checked_sub(b))?;
            Monotonic "*"(a: $int, b: $int) -> $int = fits(a.checked_mul(b))?;
            Monotonic "/"(a: $int, b: $int) -> $int = fits(a.checked_div(divisor(b)?))?;
            "% mod"(a: $int, b: $int) -> $int = a.wrapping_rem(divisor(b)?);
            "+"(a: $int) -> $int = a;
            "-"(a: $int) -> $int = fits(a.checked_neg())?;
            "abs @"(a: $int) -> $int = fits(a.checked_abs())?;
            "&"(a: $int, b: $int) -> $int = a & b;
            "|"(a: $int, b: $int) -> $int = a | b;
            "#"(a: $int, b: $int) -> $int = a ^ b;
            "~"(a: $int) -> $int = !a;
            "<<"(a: $int, bits: i32) -> $int = i64::from(a).wrapping_shl(bits as u32 % <$int>::BITS.max(32)) as $int;
            ">>"(a: $int, bits: i32) -> $int = i64::from(a).wrapping_shr(bits as u32 % <$int>::BITS.max(32)) as $int;
            "gcd"(a: $int, b: $int) -> $int = fits(gcd(a.into(), b.into()).try_into().ok())?;
            "lcm"(a: $int, b: $int) -> $int = fits((i128::from(a) / gcd(a.into(), b.into()).max(1) * i128::from(b)).abs().try_into().ok())?;
        }
    })*};
}

macro_rules! floats {
    ($table:ident: $($left:ty, $right:ty => $float:ty;)*) => {$(
        functions! { $table, call, out;
            Monotonic "+"(a: $left, b: $right) -> $float = checked(<$float>::from(a) + <$float>::from(b), [a.into(), b.into()], true)?;
            Monotonic "-"(a: $left, b: $right) -> $float = checked(<$float>::from(a) - <$float>::from(b), [a.into(), b.into()], true)?;
            Monotonic "*"(a: $left, b: $right) -> $float = checked(<$float>::from(a) * <$float>::from(b), [a.into(), b.into()], a == 0.0 || b == 0.0)?;
            Monotonic "/"(a: $left, b: $right) -> $float = match b == 0.0 && !a.is_nan() {
                true => Err(Fault::division_by_zero())?,
                false => checked(<$float>::from(a) / <$float>::from(b), [a.into(), b.into()], a == 0.0)?,
            };
        }
    )*};
}

pub fn add(table: &mut Table) {
    integers!(table: i16 i32 i64);
    floats!(table: f32, f32 => f32; f32, f64 => f64; f64, f32 => f64; f64, f64 => f64;);
    functions! { table, call, out;
        "-"(a: f32) -> f32 = -a;
        "-"(a: f64) -> f64 = -a;
        "+"(a: f64) -> f64 = a;
        "abs @"(a: f32) -> f32 = a.abs();
        "abs @"(a: f64) -> f64 = a.abs();
        Monotonic "floor"(a: f64) -> f64 = a.floor();
        Monotonic "ceil ceiling"(a: f64) -> f64 = a.ceil();
        Monotonic "round"(a: f64) -> f64 = a.round_ties_even();
        Monotonic "trunc"(a: f64) -> f64 = a.trunc();
        "sign"(a: f64) -> f64 = if a > 0.0 { 1.0 } else if a < 0.0 { -1.0 } else { 0.0 };
        "sqrt |/"(a: f64) -> f64 = within(a, a < 0.0, "2201F", "cannot take square root of a negative number")?.sqrt();
        "cbrt ||/"(a: f64) -> f64 = a.cbrt();
        "exp"(a: f64) -> f64 = checked(a.exp(), [a, 0.0], false)?;
        "ln"(a: f64) -> f64 = logarithm_of(a)?.ln();
        "log log10"(a: f64) -> f64 = logarithm_of(a)?.log10();
        "^ power pow"(a: f64, b: f64) -> f64 = power(a, b)?;
        "pi"() -> f64 = std::f64::consts::PI;
        "degrees"(a: f64) -> f64 = checked(a / (std::f64::consts::PI / 180.0), [a, 0.0], true)?;
        "radians"(a: f64) -> f64 = a * (std::f64::consts::PI / 180.0);
        "sin"(a: f64) -> f64 = in_range(a, a.is_infinite())?.sin();
        "cos"(a: f64) -> f64 = in_range(a, a.is_infinite())?.cos();
        "tan"(a: f64) -> f64 = in_range(a, a.is_infinite())?.tan();
        "cot"(a: f64) -> f64 = 1.0 / in_range(a, a.is_infinite())?.tan();
        "asin"(a: f64) -> f64 = in_range(a, a.abs() > 1.0)?.asin();
        "acos"(a: f64) -> f64 = in_range(a, a.abs() > 1.0)?.acos();
        "atan"(a: f64) -> f64 = a.atan();
        "atan2"(a: f64, b: f64) -> f64 = a.atan2(b);
        "acosh"(a: f64) -> f64 = in_range(a, a < 1.0)?.acosh();
        "atanh"(a: f64) -> f64 = in_range(a, a.abs() > 1.0)?.atanh();
        "width_bucket"(a: f64, low: f64, high: f64, count: i32) -> i32 = width_bucket(a, low, high, count)?;
        "to_hex"(a: i32) -> Text = format!("{a:x}");
        "to_hex"(a: i64) -> Text = format!("{a:x}");
        Volatile "random"() -> f64 = fastrand::f64();
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

/// Finite operands must not give infinity, nor zero unless they `may_give_zero`.
#[inline]
pub fn checked<F: Into<f64> + Copy>(result: F, operands: [f64; 2], may_give_zero: bool) -> Result<F> {
    let wide: f64 = result.into();
    match (wide.is_infinite() || (wide == 0.0 && !may_give_zero)) && operands.iter().all(|operand| operand.is_finite())
    {
        true => {
            Err(Error::sql("22003", format!("value out of range: {}flow", if wide == 0.0 { "under" } else { "over" })))
        }
        false => Ok(result),
    }
}

fn within(value: f64, is_outside: bool, sqlstate: &'static str, message: &str) -> Result<f64> {
    if is_outside { Err(Error::sql(sqlstate, message)) } else { Ok(value) }
}

fn in_range(value: f64, is_outside: bool) -> Result<f64> {
    within(value, is_outside, "22003", "input is out of range")
}

fn logarithm_of(value: f64) -> Result<f64> {
    within(value, value <= 0.0, "2201E", "cannot take logarithm of zero or a negative number")
}

fn power(base: f64, exponent: f64) -> Result<f64> {
    within(base, base == 0.0 && exponent < 0.0, "2201F", "zero raised to a negative power is undefined")?;
    let is_complex = base < 0.0 && exponent.is_finite() && exponent.fract() != 0.0;
    within(base, is_complex, "2201F", "a negative number raised to a non-integer power yields a complex result")?;
    checked(base.powf(exponent), [base, exponent], base == 0.0)
}

fn width_bucket(value: f64, low: f64, high: f64, count: i32) -> Result<i32> {
    let is_invalid =
        count <= 0 || count == i32::MAX || value.is_nan() || !low.is_finite() || !high.is_finite() || low == high;
    within(value, is_invalid, "2201G", "width_bucket needs a count above zero, and two finite bounds that differ")?;
    let (from_low, width) = if low < high { (value - low, high - low) } else { (low - value, low - high) };
    Ok(match from_low {
        ..0.0 => 0,
        _ if from_low >= width => count + 1,
        _ => (f64::from(count) * from_low / width) as i32 + 1,
    })
}
