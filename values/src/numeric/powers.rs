//! Roots, logarithms and powers, at the scale that PostgreSQL 15 chooses.
//!
//! PostgreSQL works with about eight spare digits and then rounds. Here the work is in binary fixed point with many
//! more, so the two can differ only next to a half, and there the result is refused.

use std::f64::consts::LN_10;
use std::sync::LazyLock;

use num_bigint::BigInt;

use super::{Numeric, SIGNIFICANT, divide_rounding, i256, ten_to, too_long};
use crate::{Error, Result};

/// As PostgreSQL rounds it: the scale of a result depends on the last digit.
#[expect(clippy::approx_constant)]
const LOG10_E: f64 = 0.434294481903252;
const MAX_BITS: usize = 2_560;

impl Numeric {
    pub fn sqrt(self) -> Result<Numeric> {
        if self.is_negative() {
            return Err(Error::new("2201F", "cannot take square root of a negative number"));
        }
        self.root((SIGNIFICANT - 2 * self.leading_group().0 - 1).max(self.places()))
    }

    pub(super) fn root(self, scale: i32) -> Result<Numeric> {
        let quadruple: BigInt = self.big_at(2 * scale) * 4;
        Numeric::from_big((quadruple.sqrt() + 1) / 2, scale)
    }

    pub fn exp(self) -> Result<Numeric> {
        let (scale, fixed) = exp_scale(self.to_f64(), self.places())?;
        fixed.round(fixed.exp(fixed.of(self)), scale)
    }

    pub fn ln(self) -> Result<Numeric> {
        let scale = (SIGNIFICANT - self.ln_weight()?).max(self.places());
        let fixed = Fixed::new(scale);
        fixed.round(fixed.ln(self), scale)
    }

    pub fn log10(self) -> Result<Numeric> {
        self.log(10.into())
    }

    pub fn log(self, base: Numeric) -> Result<Numeric> {
        let (base_weight, weight) = (base.ln_weight()?, self.ln_weight()?);
        if base == Numeric::ONE {
            return Err(Error::division_by_zero());
        }
        let scale = (SIGNIFICANT - weight + base_weight).max(self.places()).max(base.places());
        let fixed = Fixed::new(scale + 2 * base_weight.abs());
        fixed.round((fixed.ln(self) << fixed.bits) / fixed.ln(base), scale)
    }

    pub fn power(self, exponent: Numeric) -> Result<Numeric> {
        let whole = exponent.floor() == exponent;
        if self.is_zero() && exponent.is_negative() {
            return Err(Error::new("2201F", "zero raised to a negative power is undefined"));
        }
        if self.is_negative() && !whole {
            return Err(Error::new("2201F", "a negative number raised to a non-integer power yields a complex result"));
        }
        if whole {
            let count = exponent.to_i64().filter(|count| count.unsigned_abs() <= 2_000);
            let count = count.ok_or_else(|| Error::unsupported("a numeric to a whole power beyond 2000"))?;
            let [top, bottom] = [self.big(), ten_to(self.places())].map(|side| side.pow(count.unsigned_abs() as u32));
            let (top, bottom) = if count < 0 { (bottom, top) } else { (top, bottom) };
            let scale = SIGNIFICANT.max(self.places());
            return Numeric::from_big(divide_rounding(top * ten_to(scale), &bottom), scale);
        }
        if self.is_zero() {
            return Ok(Numeric::new(0, SIGNIFICANT as u8));
        }
        let rough_scale = 8 - self.ln_weight()?;
        let rough = Fixed::new(rough_scale);
        let estimate = rough.round(rough.ln(self), rough_scale)?.mul(exponent)?.round(rough_scale)?;
        let (scale, mut fixed) = exp_scale(estimate.to_f64(), self.places().max(exponent.places()))?;
        fixed.bits += 4 * exponent.length() as usize;
        fixed.round(fixed.exp((fixed.ln(self) * fixed.of(exponent)) >> fixed.bits), scale)
    }

    /// PostgreSQL's estimate of the power of ten of the logarithm.
    fn ln_weight(self) -> Result<i32> {
        if self.mantissa() <= i256::ZERO {
            let what = if self.is_zero() { "zero" } else { "a negative number" };
            return Err(Error::new("2201E", format!("cannot take logarithm of {what}")));
        }
        if (Numeric::new(9, 1)..=Numeric::new(11, 1)).contains(&self) {
            let excess = self.sub(Numeric::ONE)?;
            return Ok(if excess.is_zero() { 0 } else { excess.length() - excess.places() - 1 });
        }
        let power = 4 * (self.leading_group().0 - 1);
        Ok(((self.head(power) as f64).ln() + f64::from(power) * LN_10).abs().log10() as i32)
    }
}

/// The scale of `e` to about this power, and the precision to compute it with.
fn exp_scale(power: f64, least: i32) -> Result<(i32, Fixed)> {
    if power.abs() > 600.0 {
        return Err(too_long());
    }
    let weight = (power * LOG10_E) as i32;
    let scale = (SIGNIFICANT - weight).max(least);
    Ok((scale, Fixed::new(scale + weight.max(0))))
}

/// Arithmetic on integers that count in units of two to the minus `bits`.
struct Fixed {
    bits: usize,
}

impl Fixed {
    fn new(places: i32) -> Fixed {
        Fixed { bits: (places as usize * 10 / 3 + 64).min(MAX_BITS) }
    }

    fn of(&self, value: Numeric) -> BigInt {
        (value.big() << self.bits) / ten_to(value.places())
    }

    /// The logarithm of a ratio from a half to two, by the series of `2 atanh`.
    fn ln_ratio(&self, top: &BigInt, bottom: &BigInt) -> BigInt {
        let mut term = (BigInt::from((top - bottom).into_parts().1) << self.bits) / (top + bottom);
        let square = (&term * &term) >> self.bits;
        let (mut sum, mut odd) = (BigInt::ZERO, 1u32);
        while term.bits() > 0 {
            sum += &term / odd;
            (term, odd) = ((term * &square) >> self.bits, odd + 2);
        }
        sum * if top < bottom { -2 } else { 2 }
    }

    fn ln(&self, value: Numeric) -> BigInt {
        static LN_2: LazyLock<BigInt> = LazyLock::new(|| Fixed { bits: MAX_BITS }.ln_ratio(&2.into(), &1.into()));
        let (top, bottom) = (value.big(), ten_to(value.places()));
        let twos = value.to_f64().log2().round() as i32;
        self.ln_ratio(&(top << (-twos).max(0)), &(bottom << twos.max(0))) + (((&*LN_2 * twos) << self.bits) >> MAX_BITS)
    }

    /// Sums the series for a 4,096th of the power, and squares that twelve times.
    fn exp(&self, power: BigInt) -> BigInt {
        let (mut sum, mut term, mut count) = (BigInt::ZERO, BigInt::from(1) << self.bits, 1u32);
        while term.bits() > 1 {
            sum += &term;
            (term, count) = (((term * &power) >> (self.bits + 12)) / count, count + 1);
        }
        (0..12).fold(sum, |root, _| (&root * &root) >> self.bits)
    }

    fn round(&self, value: BigInt, scale: i32) -> Result<Numeric> {
        let (value, unit) = (value * ten_to(scale), BigInt::from(1) << self.bits);
        let margin = &unit >> 21;
        let rounded = divide_rounding(&value - &margin, &unit);
        if rounded != divide_rounding(value + margin, &unit) {
            return Err(Error::unsupported("a numeric logarithm or power whose last digit is in doubt"));
        }
        Numeric::from_big(rounded, scale)
    }
}
