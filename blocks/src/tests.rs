use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, Float64Array, Int64Array, StringViewArray,
};
use arrow::buffer::Buffer;
use arrow::compute::cast;
use fastrand::Rng;
use logmill_catalog::{ColumnId, ColumnType};
use logmill_ingest::{arrow_type, encode_column};
use parquet::basic::Compression;

use crate::cache::{Key, Part};
use crate::decode::decode;
use crate::index::{legible_part, mask};
use crate::text::Texts;
use crate::{Cache, Groups, Needle, Vector};

fn text(random: &mut Rng, pieces: usize) -> String {
    const PIECES: &[&str] = &["a", "b", "F", "k", "x", "0", "17", " ", "-", "é", "K", "dead", "timeout"];
    (0..random.usize(..=pieces)).map(|_| PIECES[random.usize(..PIECES.len())]).collect()
}

fn column(random: &mut Rng, kind: ColumnType) -> ArrayRef {
    let rows = [1, 70, 3000, 20_000, 80_000][random.usize(..5)];
    let distinct = [1, 2, 5, 255, 256, 257, 5000, u64::MAX][random.usize(..8)];
    let (nulls, run, shift) =
        ([0, 0, 1, 50, 99, 100][random.usize(..6)], [1, 1, 200][random.usize(..3)], random.u32(..64));
    let (rises, salt) = (random.bool(), random.u64(..));
    let numbers = (0..rows).map(|row| {
        let number = Rng::with_seed(salt.wrapping_add(Rng::with_seed(row / run).u64(..distinct))).i64(..) >> shift;
        (random.u32(..100) >= nulls).then_some(if rises { (1 << 40) + row as i64 * (number & 0xfff) } else { number })
    });
    match kind {
        ColumnType::Text => Arc::new(
            numbers.map(|number| Some(text(&mut Rng::with_seed(number? as u64), 12))).collect::<StringViewArray>(),
        ),
        ColumnType::Boolean => Arc::new(numbers.map(|number| Some(number? % 2 == 0)).collect::<BooleanArray>()),
        ColumnType::Double => Arc::new(numbers.map(|number| Some(number? as f64 / 8.0)).collect::<Float64Array>()),
        ColumnType::Numeric { precision, .. } => {
            let digits = numbers.map(|number| Some(i128::from(number?) * 1_000_003 % 10_i128.pow(precision.into())));
            Arc::new(digits.collect::<Decimal128Array>().with_data_type(arrow_type(kind)))
        }
        _ => {
            let narrow = matches!(kind, ColumnType::Integer | ColumnType::Date);
            let numbers: Int64Array =
                numbers.map(|number| Some(if narrow { number? as i32 as i64 } else { number? })).collect();
            cast(&numbers, &arrow_type(kind)).unwrap()
        }
    }
}

fn read(bytes: bytes::Bytes, kind: ColumnType, rows: usize) -> parquet::errors::Result<Vector> {
    decode(bytes, Compression::ZSTD(Default::default()), kind, rows)
}

#[test]
fn every_chunk_that_is_written_decodes_to_its_values() {
    use ColumnType::*;
    let numerics = [1, 9, 18, 19, 38].map(|precision| Numeric { precision, scale: 0 });
    let kinds = [&[Text, Text, Boolean, Integer, BigInt, BigInt, Double, Date, TimestampTz][..], &numerics].concat();
    for (seed, &kind) in (0..210).zip(kinds.iter().cycle()) {
        let random = &mut Rng::with_seed(seed);
        let array = column(random, kind);
        let bytes = encode_column(kind, &array).unwrap();
        let vector = read(bytes.clone(), kind, array.len()).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        vector.values.to_data().validate_full().unwrap();
        assert!(*vector.flat().unwrap() == *array, "seed {seed}");
        let counts = Groups::new(array.len()).count_values(&vector, None).unwrap();
        assert_eq!(counts.map_or(0, |counts| array.len() - counts[0] as usize), array.null_count(), "seed {seed}");

        assert!(read(bytes.clone(), kind, array.len() + 1).is_err(), "seed {seed}");
        assert!(read(bytes.slice(..random.usize(..bytes.len())), kind, array.len()).is_err(), "seed {seed}");
        let mut damaged = bytes.to_vec();
        damaged[random.usize(..bytes.len())] ^= 1 << random.u32(..8);
        let vector = read(damaged.into(), kind, array.len());
        assert!(vector.iter().all(|vector| *vector.flat().unwrap() == *array), "seed {seed}");
    }
}

#[test]
fn a_page_of_text_is_taken_just_if_arrow_would_take_it() {
    for seed in 0..3000 {
        let random = &mut Rng::with_seed(seed);
        let mut page = text(random, 30).into_bytes();
        page.extend((random.u32(..10) == 0).then_some(0xc3));
        let start = random.usize(..=page.len());
        let (span, mut texts) = (start..random.usize(start..=page.len() + 1), Texts::default());
        let expected = str::from_utf8(&page).ok().and_then(|page| page.get(span.clone()));
        assert_eq!(texts.add(Buffer::from(&page[..]), [span].into_iter()).is_some(), expected.is_some(), "seed {seed}");
        let array = texts.finish(None);
        array.to_data().validate_full().unwrap();
        assert_eq!(array.iter().next().flatten(), expected, "seed {seed}");
    }
}

#[test]
fn a_needle_finds_the_texts_that_hold_a_phrase() {
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        // Nearly all are distinct, so they lie end to end, and a phrase can run from one into the next.
        let texts: ArrayRef =
            Arc::new((0..300).map(|at| (at != 7).then(|| text(random, 14))).collect::<StringViewArray>());
        let texts = read(encode_column(ColumnType::Text, &texts).unwrap(), ColumnType::Text, 300).unwrap().values;
        let (phrases, any_case): (Vec<_>, _) =
            ((0..random.usize(1..3)).map(|_| text(random, 3) + "a").collect(), random.bool());
        let folded = |text: &str| if any_case { text.to_lowercase() } else { text.to_owned() };
        let holds = |text: &str| phrases.iter().any(|phrase| folded(text).contains(&folded(phrase)));
        let expected = (0..).zip(texts.as_string_view()).filter(|(_, text)| text.is_some_and(holds)).map(|(at, _)| at);
        let found = Needle::new(&phrases, any_case).unwrap().find(texts.as_string_view());
        assert_eq!(found, expected.collect::<Vec<u32>>(), "seed {seed}");
    }
}

#[test]
fn a_legible_phrase_is_in_a_text_just_if_it_is_in_its_shape() {
    let shape = |text: &str| {
        let mut masked = Vec::new();
        mask(text, &mut masked);
        String::from_utf8(masked).unwrap()
    };
    assert_eq!(shape("job 9f0d6 on nvme0n12 took 35 ms, a decade"), "job 0 on nvme0n0 took 0 ms, a decade");
    assert_eq!(legible_part("dead letter 17"), " letter ");
    let mut found = 0;
    for seed in 0..50_000 {
        let random = &mut Rng::with_seed(seed);
        let (text, phrase) = (text(random, 12), text(random, 3));
        let (phrase, shape) = (legible_part(&phrase), shape(&text));
        assert_eq!(text.contains(phrase), shape.contains(phrase), "{phrase} in {text}");
        let [text, shape, phrase] = [&*text, &shape, phrase].map(str::to_lowercase);
        assert_eq!(text.contains(&phrase), shape.contains(&phrase), "{phrase} in {text}");
        found += usize::from(phrase.len() > 1 && text.contains(&phrase));
    }
    assert!(found > 1000);
}

#[test]
fn the_cache_keeps_within_its_limit_and_keeps_what_is_used_again() {
    let cache = Cache::new(1 << 20).unwrap();
    let is_decoded = |block| {
        let (key, mut is_decoded) = (Key { file: "a".into(), block, part: Part::Column(ColumnId(16)) }, false);
        let decode = || {
            is_decoded = true;
            Ok(Arc::new(Vector::from(Arc::new(Int64Array::from(vec![0; 4096])) as ArrayRef)) as _)
        };
        cache.get(&key, decode).unwrap();
        is_decoded
    };
    assert!(is_decoded(0) && !is_decoded(0));
    assert!((1..200).all(|block| is_decoded(block) && cache.bytes() <= 1 << 20));
    assert!(!is_decoded(0));
    cache.limit(0);
    assert_eq!(cache.bytes(), 0);
}
