//! Byte searches over 32-byte windows, with the instructions chosen at run time.
//!
//! [`Portable`] is the safe twin of the AVX2 code, and what other processors run.
#![allow(unsafe_code)]

pub const WINDOW: usize = 32;
pub type Window = [u8; WINDOW];

pub trait Lanes: Copy {
    /// Bit `i` is set where `a[i] == b[i]`.
    fn equal(self, a: &Window, b: &Window) -> u32;

    /// A hint that `item` is about to be read.
    #[inline(always)]
    fn prefetch<T>(self, _item: &T) {}

    /// Whether `a` has from `at` on what `b` has in `span`. Both must have a window to spare after that.
    #[inline(always)]
    fn same(self, a: &[u8], at: usize, b: &[u8], span: std::ops::Range<usize>) -> bool {
        let (len, mut done) = (span.end - span.start, 0);
        loop {
            let same = self.equal(window(a, at + done), window(b, span.start + done)).trailing_ones() as usize;
            done += same;
            if done >= len || same < WINDOW {
                return done >= len;
            }
        }
    }

    /// Bit `i` is set where `window[i]` is one of `needles`.
    #[inline(always)]
    fn any<const N: usize>(self, window: &Window, needles: [u8; N]) -> u32 {
        let mut mask = 0;
        for needle in needles {
            mask |= self.equal(window, &[needle; WINDOW]);
        }
        mask
    }

    /// The position of the first of `needles` from `at` on. There must be one, with a window to spare after it.
    #[inline(always)]
    fn find<const N: usize>(self, data: &[u8], mut at: usize, needles: [u8; N]) -> usize {
        loop {
            let mask = self.any(window(data, at), needles);
            if mask != 0 {
                return at + mask.trailing_zeros() as usize;
            }
            at += WINDOW;
        }
    }
}

#[inline(always)]
pub fn window(data: &[u8], at: usize) -> &Window {
    data[at..at + WINDOW].try_into().expect("the slice has a window's length")
}

/// Work that is compiled once for each instruction set. `run`, and all that it passes `lanes` to, must be inlined.
pub trait Kernel {
    fn run<L: Lanes>(self, lanes: L);
}

pub fn dispatch(kernel: impl Kernel) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = avx2::Avx2::detect() {
        return avx2.run(kernel);
    }
    kernel.run(Portable)
}

/// Eight bytes at a time, in ordinary registers.
#[derive(Clone, Copy)]
pub struct Portable;

impl Lanes for Portable {
    #[inline(always)]
    fn equal(self, a: &Window, b: &Window) -> u32 {
        const LOW: u64 = 0x7f7f_7f7f_7f7f_7f7f;
        let mut mask = 0;
        for (i, (a, b)) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0).enumerate() {
            let difference = u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b);
            let zero_bytes = !(((difference & LOW) + LOW) | difference | LOW);
            // The multiplication gathers the top bit of each byte into the top byte.
            mask |= ((zero_bytes.wrapping_mul(0x0002_0408_1020_4081) >> 56) as u32) << (8 * i);
        }
        mask
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::is_x86_feature_detected;
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch, _mm256_cmpeq_epi8, _mm256_loadu_si256, _mm256_movemask_epi8};

    use super::{Kernel, Lanes, Window};

    /// Exists only on a processor that has the instructions.
    #[derive(Clone, Copy)]
    pub struct Avx2(());

    impl Avx2 {
        pub fn detect() -> Option<Avx2> {
            let found = is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2");
            found.then_some(Avx2(()))
        }

        pub fn run(self, kernel: impl Kernel) {
            #[target_feature(enable = "avx2,bmi1,bmi2")]
            fn enabled(lanes: Avx2, kernel: impl Kernel) {
                kernel.run(lanes)
            }
            // SAFETY: `self` proves that the features are there.
            unsafe { enabled(self, kernel) }
        }
    }

    impl Lanes for Avx2 {
        #[inline(always)]
        fn prefetch<T>(self, item: &T) {
            // SAFETY: every x86-64 processor has the instruction, and it cannot fault.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(item).cast()) }
        }

        #[inline(always)]
        fn equal(self, a: &Window, b: &Window) -> u32 {
            // SAFETY: `self` proves AVX2, and each unaligned load reads exactly one window.
            unsafe {
                let (a, b) = (_mm256_loadu_si256(a.as_ptr().cast()), _mm256_loadu_si256(b.as_ptr().cast()));
                _mm256_movemask_epi8(_mm256_cmpeq_epi8(a, b)) as u32
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct AgreesWithALoop;

    impl Kernel for AgreesWithALoop {
        fn run<L: Lanes>(self, lanes: L) {
            let mut rng = fastrand::Rng::with_seed(1);
            for _ in 0..20_000 {
                let mut window = || std::array::from_fn(|_| [0, 1, b'"', 0x7f, 0x80, 0x81, 0xff][rng.usize(..7)]);
                let (a, b): (Window, Window) = (window(), window());
                assert_eq!(lanes.equal(&a, &b), (0..WINDOW).map(|i| u32::from(a[i] == b[i]) << i).sum::<u32>());
            }
        }
    }

    #[test]
    fn every_instruction_set_agrees_with_a_loop() {
        AgreesWithALoop.run(Portable);
        dispatch(AgreesWithALoop);
    }
}
