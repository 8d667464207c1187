//! The distributions that logs are drawn from.

pub struct Random(fastrand::Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn bits(&mut self) -> u64 {
        self.0.u64(..)
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.0.u64(..limit)
    }

    pub fn percent(&mut self, chance: u64) -> bool {
        self.below(100) < chance
    }

    /// A rank below `limit`, roughly by Zipf's law: each doubling of the range is as likely as the one before.
    pub fn skewed(&mut self, limit: u64) -> u64 {
        loop {
            let floor = 1 << self.below(u64::from(limit.ilog2()) + 1);
            let rank = floor - 1 + self.below(floor);
            if rank < limit {
                return rank;
            }
        }
    }

    /// A size or a latency: mostly near `typical`, with a long tail above it.
    pub fn around(&mut self, typical: u64) -> u64 {
        let doublings = self.bits().trailing_zeros().min(16) / 2;
        let scale = typical << doublings;
        scale / 4 + self.below(scale) / 2 + self.below(scale)
    }

    /// Picks with the first items the likeliest.
    pub fn favour<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.skewed(items.len() as u64) as usize]
    }

    pub fn weighted<T: Copy>(&mut self, items: &[(u64, T)]) -> T {
        let mut rest = self.below(items.iter().map(|(weight, _)| weight).sum());
        let mut index = 0;
        while rest >= items[index].0 {
            rest -= items[index].0;
            index += 1;
        }
        items[index].1
    }
}

/// Arbitrary but fixed bits for a rank, so that popular things do not get small or neighbouring ids.
pub fn scramble(rank: u64) -> u64 {
    Random::new(rank).bits()
}

/// The item that belongs to `key`, the same on every call.
pub fn assigned<T: Copy>(key: u64, items: &[T]) -> T {
    items[(scramble(key) % items.len() as u64) as usize]
}
