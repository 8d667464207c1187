//! A choice of a block's rows.

use std::ops::Range;

use arrow::buffer::ScalarBuffer;

/// In rising order.
#[derive(Debug, Clone)]
pub enum Rows {
    Run(Range<usize>),
    Listed(ScalarBuffer<u32>),
}

impl Rows {
    pub fn all(count: usize) -> Rows {
        Rows::Run(0..count)
    }

    pub fn none() -> Rows {
        Rows::all(0)
    }

    pub fn listed(rows: Vec<u32>) -> Rows {
        match rows[..] {
            [first, .., last] if (last - first) as usize + 1 == rows.len() => {
                Rows::Run(first as usize..last as usize + 1)
            }
            _ => Rows::Listed(rows.into()),
        }
    }

    /// The places of the `items` that pass. It has no branch for each item, which would be mispredicted.
    #[inline]
    pub fn passing<T: Copy>(items: &[T], passes: impl Fn(T) -> bool) -> Rows {
        let word = |items: &[T]| {
            let mut flags = [0_u8; 64];
            flags.iter_mut().zip(items).for_each(|(flag, item)| *flag = passes(*item).into());
            // The product gathers the lowest bits of eight bytes in its highest byte.
            let byte = |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
            flags.as_chunks().0.iter().enumerate().fold(0, |word, (at, flags)| word | byte(flags) << (8 * at))
        };
        let (whole, rest) = items.as_chunks::<64>();
        Rows::of_bits(&whole.iter().map(|items| word(items)).chain([word(rest)]).collect::<Vec<_>>())
    }

    pub fn of_bits(words: &[u64]) -> Rows {
        // For each byte, the places of its set bits and their number.
        static PLACES: [([u32; 8], usize); 256] = {
            let (mut table, mut bit) = ([([0; 8], 0); 256], 0);
            while bit < 256 * 8 {
                let (places, count) = &mut table[bit / 8];
                places[*count] = bit as u32 % 8;
                *count += (bit / 8) >> (bit % 8) & 1;
                bit += 1;
            }
            table
        };
        let count: usize = words.iter().map(|word| word.count_ones() as usize).sum();
        let (mut rows, mut filled) = (vec![0; count + 8], 0);
        for (first, word) in (0..).step_by(64).zip(words).filter(|(_, word)| **word != 0) {
            for (first, byte) in (first..).step_by(8).zip(word.to_le_bytes()) {
                let (places, count) = &PLACES[usize::from(byte)];
                rows[filled..filled + 8].copy_from_slice(&places.map(|place| first + place));
                filled += count;
            }
        }
        rows.truncate(count);
        Rows::listed(rows)
    }

    pub fn len(&self) -> usize {
        match self {
            Rows::Run(run) => run.len(),
            Rows::Listed(rows) => rows.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let (run, listed) = match self {
            Rows::Run(run) => (run.clone(), &[][..]),
            Rows::Listed(rows) => (0..0, &rows[..]),
        };
        run.chain(listed.iter().map(|&row| row as usize))
    }

    /// Those of these rows that `inner` chooses by their places among them.
    pub fn then(&self, inner: &Rows) -> Rows {
        match (self, inner) {
            (Rows::Run(own), Rows::Run(inner)) => Rows::Run(own.start + inner.start..own.start + inner.end),
            (Rows::Run(own), _) if own.start == 0 => inner.clone(),
            (Rows::Run(own), Rows::Listed(inner)) => {
                Rows::Listed(inner.iter().map(|at| own.start as u32 + at).collect())
            }
            (Rows::Listed(own), _) => Rows::Listed(inner.of(own)),
        }
    }

    /// The chosen rows' items.
    pub fn of<T: arrow::datatypes::ArrowNativeType>(&self, items: &ScalarBuffer<T>) -> ScalarBuffer<T> {
        match self {
            Rows::Run(run) => items.slice(run.start, run.len()),
            Rows::Listed(rows) => {
                let items = &items[..];
                rows.iter().map(|&row| items[row as usize]).collect::<Vec<_>>().into()
            }
        }
    }

    /// In pieces of at most `size`.
    pub fn pieces(&self, size: usize) -> impl Iterator<Item = Rows> + use<> {
        let all = self.clone();
        (0..self.len()).step_by(size).map(move |start| all.then(&Rows::Run(start..all.len().min(start + size))))
    }
}
