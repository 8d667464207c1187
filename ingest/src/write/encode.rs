//! Parquet's value encodings.
//!
//! Bit widths are rounded up so that no value straddles a byte. The codec then sees whole values, and its entropy
//! coder takes back more than the padding cost, since values in logs are skewed.

/// A run this long is worth a header of its own.
const MIN_RUN: usize = 64;
const DELTA_BLOCK: usize = 256;
const DELTA_MINIBLOCKS: usize = 4;

fn varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn zigzag(value: i64, out: &mut Vec<u8>) {
    varint(((value << 1) ^ (value >> 63)) as u64, out);
}

fn aligned_width(max: u64) -> usize {
    match (u64::BITS - max.leading_zeros()) as usize {
        bits @ 0..=2 => bits,
        3..=4 => 4,
        bits => bits.next_multiple_of(8),
    }
}

/// Packs values at an aligned width, with zeros to make up `count` of them, which is a multiple of eight.
#[inline]
fn pack<T: Copy + Into<u64>>(values: &[T], count: usize, width: usize, out: &mut Vec<u8>) {
    fn bytes<const N: usize, T: Copy + Into<u64>>(values: &[T], out: &mut [u8]) {
        for (value, out) in values.iter().zip(out.as_chunks_mut::<N>().0) {
            out.copy_from_slice(&(*value).into().to_le_bytes()[..N]);
        }
    }
    fn bits<const PER_BYTE: usize, T: Copy + Into<u64>>(values: &[T], out: &mut [u8]) {
        let byte = |values: &[T]| {
            values.iter().enumerate().fold(0, |byte, (i, value)| byte | ((*value).into() as u8) << (i * 8 / PER_BYTE))
        };
        let (whole, rest) = values.as_chunks::<PER_BYTE>();
        whole.iter().zip(out.iter_mut()).for_each(|(values, out)| *out = byte(values));
        out.get_mut(whole.len()).into_iter().for_each(|out| *out = byte(rest));
    }
    let start = out.len();
    out.resize(start + count * width / 8, 0);
    let pack = match width {
        0 => return,
        1 => bits::<8, T>,
        2 => bits::<4, T>,
        4 => bits::<2, T>,
        8 => bytes::<1, T>,
        16 => bytes::<2, T>,
        24 => bytes::<3, T>,
        32 => bytes::<4, T>,
        40 => bytes::<5, T>,
        48 => bytes::<6, T>,
        56 => bytes::<7, T>,
        _ => bytes::<8, T>,
    };
    pack(values, &mut out[start..]);
}

/// The definition levels of `rows` rows, `present` of which have their bit set in `bitmap`.
pub fn levels(bitmap: &[u8], rows: usize, present: usize, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend([0; 4]);
    if present == 0 || present == rows {
        varint((rows as u64) << 1, out);
        out.push(u8::from(present > 0));
    } else {
        varint((rows.div_ceil(8) as u64) << 1 | 1, out);
        out.extend_from_slice(&bitmap[..rows.div_ceil(8)]);
    }
    let len = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&len.to_le_bytes());
}

/// RLE_DICTIONARY: keys into a dictionary of `entries`.
pub fn keys(keys: &[u32], entries: usize, out: &mut Vec<u8>) {
    let width = aligned_width(entries.saturating_sub(1).max(1) as u64);
    out.push(width as u8);
    let literal = |keys: &[u32], out: &mut Vec<u8>| {
        if !keys.is_empty() {
            varint((keys.len().div_ceil(8) as u64) << 1 | 1, out);
            pack(keys, keys.len().next_multiple_of(8), width, out);
        }
    };
    let (mut written, mut at) = (0, 0);
    while at + MIN_RUN <= keys.len() {
        let key = keys[at];
        if keys[at..at + MIN_RUN].iter().fold(0, |different, other| different | (other ^ key)) != 0 {
            at += MIN_RUN;
            continue;
        }
        let run = keys[at..].iter().take_while(|&&other| other == key).count();
        literal(&keys[written..at], out);
        varint((run as u64) << 1, out);
        out.extend_from_slice(&key.to_le_bytes()[..width.div_ceil(8)]);
        at += run;
        written = at;
    }
    literal(&keys[written..], out);
}

/// DELTA_BINARY_PACKED. For a 32-bit column, differences must fit in 31 bits.
pub fn deltas(values: &[i64], out: &mut Vec<u8>) {
    for header in [DELTA_BLOCK, DELTA_MINIBLOCKS, values.len()] {
        varint(header as u64, out);
    }
    zigzag(values.first().copied().unwrap_or(0), out);
    let mut block = [0_u64; DELTA_BLOCK];
    for start in (1..values.len()).step_by(DELTA_BLOCK) {
        let len = DELTA_BLOCK.min(values.len() - start);
        let mut least = i64::MAX;
        for ((delta, value), before) in block.iter_mut().zip(&values[start..start + len]).zip(&values[start - 1..]) {
            least = least.min(value.wrapping_sub(*before));
            *delta = value.wrapping_sub(*before) as u64;
        }
        block[..len].iter_mut().for_each(|delta| *delta = delta.wrapping_sub(least as u64));
        zigzag(least, out);
        let widths = out.len();
        out.extend([0; DELTA_MINIBLOCKS]);
        for (number, miniblock) in block[..len].chunks(DELTA_BLOCK / DELTA_MINIBLOCKS).enumerate() {
            let width = aligned_width(miniblock.iter().fold(0, |all, delta| all | delta));
            out[widths + number] = width as u8;
            pack(miniblock, DELTA_BLOCK / DELTA_MINIBLOCKS, width, out);
        }
    }
}
