//! Makes a page of text into an array without copying it. The page is checked to be UTF-8 as a whole, which is many
//! times faster than Arrow's check of each value.

use std::ops::Range;

use arrow::array::StringViewArray;
use arrow::array::builder::make_view;
use arrow::buffer::{Buffer, NullBuffer};

/// Up to this many bytes lie in a view itself.
pub const INLINE_BYTES: usize = 12;

#[derive(Default)]
pub struct Texts {
    views: Vec<u128>,
    pages: Vec<Buffer>,
}

impl Texts {
    pub fn len(&self) -> usize {
        self.views.len()
    }

    /// `None` unless the page is UTF-8, and each span is whole characters of it.
    pub fn add(&mut self, page: Buffer, spans: impl ExactSizeIterator<Item = Range<usize>>) -> Option<()> {
        let (text, number) = (simdutf8::basic::from_utf8(&page).ok()?, self.pages.len() as u32);
        u32::try_from(page.len()).ok()?;
        self.pages.push(page.clone());
        self.views.reserve(spans.len() + 1);
        for span in spans {
            let (start, value) = (span.start as u32, text.get(span)?.as_bytes());
            self.views.push(match value.first_chunk::<4>().filter(|_| value.len() > INLINE_BYTES) {
                Some(prefix) => {
                    let words = [value.len() as u32, u32::from_le_bytes(*prefix), number, start];
                    words.iter().rev().fold(0, |view, &word| view << 32 | u128::from(word))
                }
                None => make_view(value, number, start),
            });
        }
        Some(())
    }

    /// `nulls` may have one entry more than there are texts.
    pub fn finish(mut self, nulls: Option<NullBuffer>) -> StringViewArray {
        nulls.iter().for_each(|nulls| self.views.resize(nulls.len(), 0));
        #[allow(unsafe_code)]
        // SAFETY: `add` made each view from a `str` that lies in the page whose number it has, a view of 0 is the empty
        // text, and there are as many views as `nulls` has entries.
        unsafe {
            StringViewArray::new_unchecked(self.views.into(), self.pages, nulls)
        }
    }
}
