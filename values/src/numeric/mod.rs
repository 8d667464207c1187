//! PostgreSQL's `numeric`, up to 74 digits and 255 places. NaN and the infinities are refused.

mod convert;
mod pattern;
mod powers;

use std::cmp::Ordering;

pub use arrow_buffer::i256;
pub(crate) use convert::Literal;
pub use convert::size_pretty;
use num_bigint::{BigInt, Sign};
pub use pattern::Pattern;

use crate::{Error, Result};

const MAX_DIGITS: usize = 74;
/// The significant digits that PostgreSQL aims for in an inexact result.
const SIGNIFICANT: i32 = 16;
static TENS: [i256; MAX_DIGITS + 1] = {
    let mut tens = [i256::ONE; MAX_DIGITS + 1];
    let mut power = 1;
    while power <= MAX_DIGITS {
        tens[power] = tens[power - 1].wrapping_mul(i256::from_i128(10));
        power += 1;
    }
    tens
};

/// `mantissa << 8 | scale`. It compares by value, so `1.0 == 1.00` although their bits differ.
#[derive(Clone, Copy, Default)]
pub struct Numeric(i256);

#[expect(clippy::should_implement_trait, reason = "the operations can fail")]
impl Numeric {
    pub const ZERO: Numeric = Numeric::new(0, 0);
    pub const ONE: Numeric = Numeric::new(1, 0);

    #[inline]
    pub const fn new(mantissa: i128, scale: u8) -> Numeric {
        Numeric(i256::from_parts((mantissa as u128) << 8 | scale as u128, mantissa >> 120))
    }

    #[inline]
    pub fn to_bits(self) -> i256 {
        self.0
    }

    /// `bits` must come from [`Numeric::to_bits`].
    #[inline]
    pub fn from_bits(bits: i256) -> Numeric {
        Numeric(bits)
    }

    #[inline]
    pub fn scale(self) -> u8 {
        self.0.as_i128() as u8
    }

    /// The value times ten to its scale.
    #[inline]
    pub fn mantissa(self) -> i256 {
        self.0 >> 8u8
    }

    /// The precision that a fixed-point type of this scale needs to hold the value.
    pub fn digits(self) -> u8 {
        (self.length() as u8).max(self.scale()).max(1)
    }

    /// Equal for equal values, and ordered as the values are.
    pub fn key(self) -> i256 {
        if self.is_zero() {
            return i256::ZERO;
        }
        let length = self.length();
        let exponent = i256::from_parts(0, i128::from(length - self.places() + 256) << 118);
        let key = self.mantissa().wrapping_abs().wrapping_mul(TENS[MAX_DIGITS - length as usize]) | exponent;
        if self.is_negative() { key.wrapping_neg() } else { key }
    }

    #[inline]
    pub fn is_zero(self) -> bool {
        self.mantissa() == i256::ZERO
    }

    #[inline]
    pub fn is_negative(self) -> bool {
        self.0.is_negative()
    }

    #[inline]
    pub fn add(self, other: Numeric) -> Result<Numeric> {
        let scale = self.scale().max(other.scale());
        match self.small_at(scale.into()).and_then(|left| left.checked_add(other.small_at(scale.into())?)) {
            Some(sum) => Ok(Numeric::new(sum, scale)),
            None => Numeric::from_big(self.big_at(scale.into()) + other.big_at(scale.into()), scale.into()),
        }
    }

    #[inline]
    pub fn sub(self, other: Numeric) -> Result<Numeric> {
        self.add(other.neg())
    }

    #[inline]
    pub fn mul(self, other: Numeric) -> Result<Numeric> {
        let scale = self.places() + other.places();
        match self.small().and_then(|left| left.checked_mul(other.small()?)) {
            Some(product) if scale < 256 => Ok(Numeric::new(product, scale as u8)),
            _ => Numeric::from_big(self.big() * other.big(), scale),
        }
    }

    pub fn div(self, other: Numeric) -> Result<Numeric> {
        let ((left_weight, left), (right_weight, right)) = (self.leading_group(), other.leading_group());
        let weight = left_weight - right_weight - i32::from(left <= right);
        self.quotient(other, (SIGNIFICANT - 4 * weight).max(self.places()).max(other.places()), true)
    }

    /// `div(x, y)`.
    pub fn div_trunc(self, other: Numeric) -> Result<Numeric> {
        self.quotient(other, 0, false)
    }

    pub fn rem(self, other: Numeric) -> Result<Numeric> {
        self.sub(self.div_trunc(other)?.mul(other)?)
    }

    #[inline]
    pub fn neg(self) -> Numeric {
        Numeric::pack(self.mantissa().wrapping_neg(), self.scale())
    }

    pub fn abs(self) -> Numeric {
        if self.is_negative() { self.neg() } else { self }
    }

    pub fn sign(self) -> Numeric {
        Numeric::pack(self.mantissa().signum(), 0)
    }

    pub fn floor(self) -> Numeric {
        let (whole, rest) = self.split(self.places());
        Numeric::pack(if rest.is_negative() { whole - i256::ONE } else { whole }, 0)
    }

    pub fn ceil(self) -> Numeric {
        self.neg().floor().neg()
    }

    /// Halves go away from zero. Negative `places` round to tens, hundreds and so on.
    pub fn round(self, places: i32) -> Result<Numeric> {
        self.quotient(Numeric::ONE, places.clamp(-100, 256), true)
    }

    pub fn trunc(self, places: i32) -> Result<Numeric> {
        self.quotient(Numeric::ONE, places.clamp(-100, 256), false)
    }

    pub fn trim_scale(mut self) -> Numeric {
        while self.scale() > 0
            && let (shorter, i256::ZERO) = self.split(1)
        {
            self = Numeric::pack(shorter, self.scale() - 1);
        }
        self
    }

    pub fn width_bucket(self, low: Numeric, high: Numeric, count: i32) -> Result<i32> {
        if count <= 0 {
            return Err(Error::new("2201G", "count must be greater than zero"));
        }
        let bucket = match low.cmp(&high) {
            Ordering::Equal => return Err(Error::new("2201G", "lower bound cannot equal upper bound")),
            order if self.cmp(&low) == order => return Ok(0),
            order if self.cmp(&high) != order => count,
            _ => self.sub(low)?.mul(i64::from(count).into())?.div(high.sub(low)?)?.floor().mantissa().as_i128() as i32,
        };
        bucket.checked_add(1).ok_or_else(|| Error::out_of_range("integer"))
    }

    /// The variance of a sample or a population, or with `root` the standard deviation. `None` for too few values.
    pub fn variance(count: i64, sum: Self, sum_of_squares: Self, sample: bool, root: bool) -> Result<Option<Self>> {
        if count <= i64::from(sample) {
            return Ok(None);
        }
        let spread = sum_of_squares.mul(count.into())?.sub(sum.mul(sum)?)?;
        if spread <= Numeric::ZERO {
            return Ok(Some(Numeric::ZERO));
        }
        let variance = spread.div(Numeric::from(count).mul((count - i64::from(sample)).into())?)?;
        Ok(Some(if root { variance.root(variance.places())? } else { variance }))
    }

    #[inline]
    fn pack(mantissa: i256, scale: u8) -> Numeric {
        Numeric(mantissa << 8u8 | i256::from_i128(scale.into()))
    }

    #[inline]
    fn places(self) -> i32 {
        self.scale().into()
    }

    /// The digits in the mantissa: none for zero.
    fn length(self) -> i32 {
        let magnitude = self.mantissa().wrapping_abs();
        let estimate = ((256 - magnitude.leading_zeros() as usize) * 1233) >> 12;
        estimate as i32 + i32::from(magnitude >= TENS[estimate])
    }

    /// The mantissa without its last `count` digits, and those digits. Both keep the sign.
    fn split(self, count: i32) -> (i256, i256) {
        let Some(&unit) = TENS.get(count as usize) else { return (i256::ZERO, self.mantissa()) };
        let head = match (self.small(), unit.to_i128()) {
            (Some(mantissa), Some(unit)) => i256::from_i128(mantissa / unit),
            _ => self.mantissa() / unit,
        };
        (head, self.mantissa().wrapping_sub(head.wrapping_mul(unit)))
    }

    /// The power and the value of the first digit in base 10,000, from which PostgreSQL chooses a result's scale.
    fn leading_group(self) -> (i32, i128) {
        if self.is_zero() {
            return (0, 0);
        }
        let weight = (self.length() - self.places() - 1).div_euclid(4);
        (weight, self.head(4 * weight))
    }

    /// The whole part of `abs(self) / 10^power`, which must be small.
    fn head(self, power: i32) -> i128 {
        let dropped = power + self.places();
        self.split(dropped.max(0)).0.as_i128().abs() * 10i128.pow((-dropped).max(0) as u32)
    }

    fn quotient(self, divisor: Numeric, scale: i32, round: bool) -> Result<Numeric> {
        if divisor.is_zero() {
            return Err(Error::division_by_zero());
        }
        let common = self.places().max(divisor.places() + scale);
        if let (Ok(scale), Some(top), Some(bottom)) =
            (u8::try_from(scale), self.small_at(common), divisor.small_at(common - scale))
            && let Some(whole) = top.checked_div(bottom)
        {
            let away = round && (top - whole * bottom).unsigned_abs() * 2 >= bottom.unsigned_abs();
            return Ok(Numeric::new(whole + i128::from(away) * top.signum() * bottom.signum(), scale));
        }
        let (top, bottom) = (self.big_at(common), divisor.big_at(common - scale));
        Numeric::from_big(if round { divide_rounding(top, &bottom) } else { top / bottom }, scale)
    }

    #[inline]
    fn small(self) -> Option<i128> {
        self.mantissa().to_i128()
    }

    /// The mantissa at a scale that is no less than the value's own.
    #[inline]
    fn small_at(self, scale: i32) -> Option<i128> {
        match scale - self.places() {
            0 => self.small(),
            more => self.small()?.checked_mul(TENS.get(more as usize)?.to_i128()?),
        }
    }

    fn big(self) -> BigInt {
        BigInt::from_signed_bytes_le(&self.mantissa().to_le_bytes())
    }

    fn big_at(self, scale: i32) -> BigInt {
        self.big() * ten_to(scale - self.places())
    }

    fn from_big(mantissa: BigInt, scale: i32) -> Result<Numeric> {
        let mantissa = if scale < 0 { mantissa * ten_to(-scale) } else { mantissa };
        if mantissa.bits() > 250 || scale > 255 {
            return Err(too_long());
        }
        let mut bytes = mantissa.to_signed_bytes_le();
        bytes.resize(32, if mantissa.sign() == Sign::Minus { 0xff } else { 0 });
        let mantissa = i256::from_le_bytes(std::array::from_fn(|index| bytes[index]));
        let fits = mantissa.wrapping_abs() < TENS[MAX_DIGITS];
        fits.then(|| Numeric::pack(mantissa, scale.max(0) as u8)).ok_or_else(too_long)
    }
}

fn ten_to(power: i32) -> BigInt {
    BigInt::from(10).pow(power as u32)
}

fn divide_rounding(top: BigInt, bottom: &BigInt) -> BigInt {
    let doubled: BigInt = top * 2 / bottom;
    (&doubled + if doubled.sign() == Sign::Minus { -1 } else { 1 }) / 2
}

fn too_long() -> Error {
    Error::unsupported(format_args!("a numeric of more than {MAX_DIGITS} digits or 255 decimal places"))
}

impl Ord for Numeric {
    #[inline]
    fn cmp(&self, other: &Numeric) -> Ordering {
        if self.scale() == other.scale() { self.0.cmp(&other.0) } else { self.key().cmp(&other.key()) }
    }
}

impl PartialOrd for Numeric {
    fn partial_cmp(&self, other: &Numeric) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Numeric {
    fn eq(&self, other: &Numeric) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Numeric {}
