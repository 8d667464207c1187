//! The Rust values that a function's body takes and gives, and the macro that maps a body over columns.

use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::array::*;
use datafusion::arrow::buffer::ScalarBuffer;
use datafusion::arrow::datatypes::*;
pub use logmill_values::numeric::Numeric;
pub use logmill_values::time::{Date, Interval, Time, Timestamp, TimestampTz};

use crate::{Error, ErrorKind, Result, Type};

/// What one function may make of one batch, which no memory pool sees.
const MAX_BATCH_BYTES: usize = 1 << 30;
pub const MAX_BATCH_ELEMENTS: usize = 20_000_000;

/// Adds functions that give NULL when any argument is NULL. In a body, the second name is the [`Call`](super::Call)
/// and the third a [`Scratch`].
macro_rules! functions {
    ($table:ident, $call:ident, $out:ident; $($($nature:ident)? $names:literal ($($argument:ident: $kind:ty),*) -> $result:ty = $body:expr;)*) => {$(
        $table.add(
            $names,
            vec![$(<$kind as Kind>::kind()),*],
            function!($call, $out; $names.split(' ').next().unwrap_or_default(), ($($argument: $kind),*) -> $result = $body)
                $(.of_nature(super::Nature::$nature))?,
        );
    )*};
}

macro_rules! function {
    ($call:ident, $out:ident; $name:expr, ($($argument:ident: $kind:ty),*) -> $result:ty = $body:expr) => {
        super::Function::new($name, <$result as Kind>::kind(), move |$call| {
            let _arrays = &mut $call.arrays.iter();
            $(let $argument = Argument::<$kind>::new(_arrays.next())?;)*
            let (nulls, mut builder) = ($call.nulls(), <$result as Output>::builder($call.rows));
            let $out = &mut Scratch::default();
            let _ = &$out;
            for row in 0..$call.rows {
                if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    <$result as Output>::push_null(&mut builder);
                    continue;
                }
                $(let $argument = $argument.get(row);)*
                Put::<$result>::put($body, &mut builder)?;
            }
            Ok(datafusion::arrow::array::ArrayBuilder::finish(&mut builder))
        })
    };
}

pub trait Kind {
    fn kind() -> Type;
}

pub trait Input {
    type Reader;
    type Value<'a>;
    fn reader(array: &ArrayRef) -> Result<Self::Reader>;
    fn get(reader: &Self::Reader, row: usize) -> Self::Value<'_>;
}

pub trait Output {
    type Builder: ArrayBuilder;
    fn builder(rows: usize) -> Self::Builder;
    fn push_null(builder: &mut Self::Builder);
}

pub trait Put<K: Output> {
    fn put(self, builder: &mut K::Builder) -> Result<()>;
}

impl<K: Output, T: Put<K>> Put<K> for Option<T> {
    #[inline]
    fn put(self, builder: &mut K::Builder) -> Result<()> {
        match self {
            Some(value) => return value.put(builder),
            None => K::push_null(builder),
        }
        Ok(())
    }
}

/// A column, or one value that stands for every row.
pub struct Argument<K: Input> {
    reader: K::Reader,
    mask: usize,
}

impl<K: Input> Argument<K> {
    pub fn new(array: Option<&ArrayRef>) -> Result<Self> {
        let array = array.ok_or_else(|| Error::internal("an argument is missing"))?;
        Ok(Argument { reader: K::reader(array)?, mask: if array.len() == 1 { 0 } else { usize::MAX } })
    }

    #[inline]
    pub fn get(&self, row: usize) -> K::Value<'_> {
        K::get(&self.reader, row & self.mask)
    }
}

macro_rules! primitive {
    ($($rust:ty: $kind:expr, $arrow:ty, |$stored:ident| $read:expr, |$value:ident| $write:expr;)*) => {$(
        impl Kind for $rust {
            fn kind() -> Type {
                $kind
            }
        }

        impl Input for $rust {
            type Reader = ScalarBuffer<<$arrow as ArrowPrimitiveType>::Native>;
            type Value<'a> = $rust;

            fn reader(array: &ArrayRef) -> Result<Self::Reader> {
                Ok(array.as_primitive::<$arrow>().values().clone())
            }

            #[inline]
            fn get(reader: &Self::Reader, row: usize) -> $rust {
                let $stored = reader[row];
                $read
            }
        }

        primitive!(@output $rust, $arrow, |$value| $write);
    )*};
    (@output $rust:ty, $arrow:ty, |$value:ident| $write:expr) => {
        impl Output for $rust {
            type Builder = PrimitiveBuilder<$arrow>;

            fn builder(rows: usize) -> Self::Builder {
                PrimitiveBuilder::with_capacity(rows).with_data_type(Self::kind().arrow())
            }

            fn push_null(builder: &mut Self::Builder) {
                builder.append_null();
            }
        }

        impl Put<$rust> for $rust {
            #[inline]
            fn put(self, builder: &mut PrimitiveBuilder<$arrow>) -> Result<()> {
                let $value = self;
                builder.append_value($write);
                Ok(())
            }
        }
    };
}

primitive! {
    i16: Type::Int2, Int16Type, |stored| stored, |value| value;
    i32: Type::Int4, Int32Type, |stored| stored, |value| value;
    i64: Type::Int8, Int64Type, |stored| stored, |value| value;
    u32: Type::Oid, UInt32Type, |stored| stored, |value| value;
    f32: Type::Float4, Float32Type, |stored| stored, |value| if value.is_nan() { f32::NAN } else { value };
    // A NaN with a sign would sort first.
    f64: Type::Float8, Float64Type, |stored| stored, |value| if value.is_nan() { f64::NAN } else { value };
    // The digits of a numeric of fixed scale.
    i128: Type::Numeric(Some((Type::MAX_PRECISION, 0))), Decimal128Type, |stored| stored, |value| value;
    i256: Type::NUMERIC, Decimal256Type, |stored| stored, |value| value;
    Date: Type::Date, Date32Type, |stored| Date(stored), |value| value.0;
    Time: Type::Time, Time64MicrosecondType, |stored| Time(stored), |value| value.0;
    Timestamp: Type::Timestamp, TimestampMicrosecondType, |stored| Timestamp(stored), |value| value.0;
    TimestampTz: Type::TimestampTz, TimestampMicrosecondType, |stored| TimestampTz(stored), |value| value.0;
    Interval: Type::Interval, IntervalMonthDayNanoType,
        |stored| Interval { months: stored.months, days: stored.days, micros: stored.nanoseconds / 1000 },
        |value| stored_interval(value)?;
}

pub fn stored_interval(Interval { months, days, micros }: Interval) -> Result<IntervalMonthDayNano> {
    let nanoseconds =
        micros.checked_mul(1000).ok_or_else(|| Error::unsupported("an interval with more than 292 years in hours"))?;
    Ok(IntervalMonthDayNano { months, days, nanoseconds })
}

impl Kind for Numeric {
    fn kind() -> Type {
        Type::NUMERIC
    }
}

pub enum Numerics {
    Fixed(ScalarBuffer<i128>, u8),
    Free(ScalarBuffer<i256>),
}

impl Input for Numeric {
    type Reader = Numerics;
    type Value<'a> = Numeric;

    fn reader(array: &ArrayRef) -> Result<Numerics> {
        match array.data_type() {
            DataType::Decimal128(_, scale) => Ok(Numerics::Fixed(i128::reader(array)?, *scale as u8)),
            _ => i256::reader(array).map(Numerics::Free),
        }
    }

    #[inline]
    fn get(reader: &Numerics, row: usize) -> Numeric {
        match reader {
            Numerics::Fixed(digits, scale) => Numeric::new(digits[row], *scale),
            Numerics::Free(bits) => Numeric::from_bits(bits[row]),
        }
    }
}

primitive!(@output Numeric, Decimal256Type, |value| value.to_bits());

/// For the kinds that have an array and a builder of their own.
macro_rules! other {
    ($($rust:ty: $kind:expr, $array:ty, $value:ty, $builder:ty;)*) => {$(
        impl Kind for $rust {
            fn kind() -> Type {
                $kind
            }
        }

        impl Input for $rust {
            type Reader = $array;
            type Value<'a> = $value;

            fn reader(array: &ArrayRef) -> Result<$array> {
                array.as_any().downcast_ref().cloned().ok_or_else(|| Error::internal(format!("{} is no {}", array.data_type(), $kind)))
            }

            #[inline]
            fn get(reader: &$array, row: usize) -> Self::Value<'_> {
                reader.value(row)
            }
        }

        impl Output for $rust {
            type Builder = $builder;

            fn builder(_: usize) -> $builder {
                <$builder>::default()
            }

            fn push_null(builder: &mut $builder) {
                builder.append_null();
            }
        }
    )*};
}

macro_rules! texts {
    ($($name:ident)*) => {$(
        pub struct $name;

        other! { $name: Type::$name, StringViewArray, &'a str, StringViewBuilder; }

        impl Put<$name> for &str {
            #[inline]
            fn put(self, builder: &mut StringViewBuilder) -> Result<()> {
                builder.append_value(self);
                if self.len() > 1024 && builder.allocated_size() > MAX_BATCH_BYTES { Err(too_large()) } else { Ok(()) }
            }
        }

        impl Put<$name> for String {
            fn put(self, builder: &mut StringViewBuilder) -> Result<()> {
                Put::<$name>::put(&*self, builder)
            }
        }

        impl Put<$name> for Cow<'_, str> {
            fn put(self, builder: &mut StringViewBuilder) -> Result<()> {
                Put::<$name>::put(&*self, builder)
            }
        }
    )*};
}

texts! { Text Name Char Json Jsonb Uuid Void }

pub struct Bytea;

other! {
    bool: Type::Bool, BooleanArray, bool, BooleanBuilder;
    Bytea: Type::Bytea, BinaryArray, &'a [u8], BinaryBuilder;
}

impl Put<bool> for bool {
    #[inline]
    fn put(self, builder: &mut BooleanBuilder) -> Result<()> {
        builder.append_value(self);
        Ok(())
    }
}

impl Put<Bytea> for Vec<u8> {
    fn put(self, builder: &mut BinaryBuilder) -> Result<()> {
        (builder.values_slice().len() + self.len() <= MAX_BATCH_BYTES)
            .then(|| builder.append_value(self))
            .ok_or_else(too_large)
    }
}

pub struct List<K>(PhantomData<K>);

impl<K: Kind> Kind for List<K> {
    fn kind() -> Type {
        K::kind().array()
    }
}

impl<K: Input> Input for List<K> {
    type Reader = (ListArray, K::Reader);
    type Value<'a> = Vec<Option<K::Value<'a>>>;

    fn reader(array: &ArrayRef) -> Result<Self::Reader> {
        Ok((array.as_list().clone(), K::reader(array.as_list::<i32>().values())?))
    }

    fn get((lists, elements): &Self::Reader, row: usize) -> Self::Value<'_> {
        span(lists, row).map(|at| lists.values().is_valid(at).then(|| K::get(elements, at))).collect()
    }
}

impl<K: Output> Output for List<K> {
    type Builder = ListBuilder<K::Builder>;

    fn builder(rows: usize) -> Self::Builder {
        ListBuilder::new(K::builder(rows))
    }

    fn push_null(builder: &mut Self::Builder) {
        builder.append_null();
    }
}

impl<K: Output, T: Put<K>> Put<List<K>> for Vec<T> {
    fn put(self, builder: &mut ListBuilder<K::Builder>) -> Result<()> {
        self.into_iter().try_for_each(|element| element.put(builder.values()))?;
        builder.append(true);
        if builder.values().len() > MAX_BATCH_ELEMENTS { Err(too_large()) } else { Ok(()) }
    }
}

/// Where a row's elements are among those of all rows.
pub fn span(lists: &ListArray, row: usize) -> std::ops::Range<usize> {
    lists.value_offsets()[row] as usize..lists.value_offsets()[row + 1] as usize
}

pub fn too_large() -> Error {
    Error::new(ErrorKind::Limit, "a function's results for one batch of rows are over 1 GiB or 20 million elements")
}

/// Text that is compiled, such as a pattern or a zone's name. A constant is compiled once for each thread.
pub struct Compiled<T>(PhantomData<T>);

pub trait Compile: Sized + 'static {
    fn compile(text: &str) -> Result<Self>;
}

impl<T> Kind for Compiled<T> {
    fn kind() -> Type {
        Type::Text
    }
}

impl<T: Compile> Input for Compiled<T> {
    type Reader = (Vec<Rc<T>>, Vec<usize>);
    type Value<'a> = &'a T;

    fn reader(array: &ArrayRef) -> Result<Self::Reader> {
        const MAX_CACHED: usize = 32;
        type Cache = HashMap<(TypeId, String), Rc<dyn Any>>;
        thread_local!(static CACHE: RefCell<Cache> = RefCell::default());
        let compiled = |text: &str| {
            CACHE.with_borrow_mut(|cache| {
                let key = (TypeId::of::<T>(), text.to_owned());
                if let Some(known) = cache.get(&key).and_then(|known| known.clone().downcast().ok()) {
                    return Ok(known);
                }
                if cache.len() >= MAX_CACHED {
                    cache.clear();
                }
                T::compile(text).map(Rc::new).inspect(|new| _ = cache.insert(key, new.clone()))
            })
        };
        let (mut distinct, mut places, mut rows) = (Vec::new(), HashMap::new(), Vec::new());
        for text in array.as_string_view() {
            if let Some(text) = text.filter(|text| !places.contains_key(text)) {
                places.insert(text, distinct.len());
                distinct.push(compiled(text)?);
            }
            rows.push(text.map_or(0, |text| places[text]));
        }
        Ok((distinct, rows))
    }

    #[inline]
    fn get((distinct, rows): &Self::Reader, row: usize) -> &T {
        &distinct[rows[row]]
    }
}

/// A buffer that a body writes its text in.
#[derive(Default)]
pub struct Scratch(String, Vec<u8>);

impl Scratch {
    pub fn text<R: Outcome>(&mut self, write: impl FnOnce(&mut String) -> R) -> Result<&str> {
        self.0.clear();
        write(&mut self.0).result().map(|()| &*self.0)
    }

    pub fn bytes<R: Outcome>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> R) -> Result<&str> {
        self.1.clear();
        write(&mut self.1).result()?;
        str::from_utf8(&self.1).map_err(Error::internal)
    }
}

/// What a writer returns, whether it can fail or not.
pub trait Outcome {
    fn result(self) -> Result<()>;
}

impl Outcome for () {
    fn result(self) -> Result<()> {
        Ok(())
    }
}

impl<T, E: Into<Error>> Outcome for Result<T, E> {
    fn result(self) -> Result<()> {
        self.map(drop).map_err(Into::into)
    }
}

/// The same digits under another precision and scale.
pub fn rescaled(digits: ArrayRef, kind: &Type) -> ArrayRef {
    Arc::new(digits.as_primitive::<Decimal128Type>().clone().with_data_type(kind.arrow()))
}
