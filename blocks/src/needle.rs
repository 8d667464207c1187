//! Finds phrases in all of an array's texts with one pass over their pages, which saves starting anew at each text.

use arrow::array::{Array, ByteView, StringViewArray};
use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};

use crate::text::INLINE_BYTES;

#[derive(Debug, Clone)]
pub struct Needle {
    searcher: Searcher,
    /// No shorter text holds a phrase.
    least_bytes: usize,
}

#[derive(Debug, Clone)]
enum Searcher {
    Exact(Box<Finder<'static>>),
    Pattern(Regex),
}

impl Needle {
    /// For any of the `phrases`. `None` if one is empty, or there are too many.
    pub fn new(phrases: &[String], any_case: bool) -> Option<Needle> {
        let least_bytes = phrases.iter().map(|phrase| phrase.chars().count()).min().filter(|least| *least > 0)?;
        let searcher = match phrases {
            [phrase] if !any_case => Searcher::Exact(Box::new(Finder::new(phrase).into_owned())),
            _ => {
                let pattern: Vec<_> = phrases.iter().map(|phrase| regex::escape(phrase)).collect();
                Searcher::Pattern(RegexBuilder::new(&pattern.join("|")).case_insensitive(any_case).build().ok()?)
            }
        };
        Some(Needle { searcher, least_bytes })
    }

    /// The places of the texts that hold a phrase.
    pub fn find(&self, texts: &StringViewArray) -> Vec<u32> {
        // The first match in a page at or after an offset. Searching stops at it, and the texts before it are passed
        // over.
        let (mut found, mut known) = (Vec::new(), None::<(u32, usize, std::ops::Range<usize>)>);
        let searcher = self.searcher.clone();
        for (place, &view) in texts.views().iter().enumerate() {
            let ByteView { length, buffer_index, offset, .. } = view.into();
            let (start, end) = (offset as usize, offset as usize + length as usize);
            let holds = match length as usize {
                length if length < self.least_bytes => false,
                length @ ..=INLINE_BYTES => searcher.first(&view.to_le_bytes()[4..4 + length], 0).is_some(),
                _ => {
                    let page = &texts.data_buffers()[buffer_index as usize];
                    let next = match &known {
                        Some((number, from, next))
                            if *number == buffer_index && (*from..=next.start).contains(&start) =>
                        {
                            next
                        }
                        _ => {
                            &known
                                .insert((
                                    buffer_index,
                                    start,
                                    searcher.first(page, start).unwrap_or(usize::MAX..usize::MAX),
                                ))
                                .2
                        }
                    };
                    // A match that runs over the text's end may hide a shorter one.
                    next.end <= end || (next.start < end && searcher.first(&page[..end], start).is_some())
                }
            };
            if holds && texts.is_valid(place) {
                found.push(place as u32);
            }
        }
        found
    }
}

impl Searcher {
    fn first(&self, text: &[u8], from: usize) -> Option<std::ops::Range<usize>> {
        match self {
            Searcher::Exact(finder) => {
                finder.find(&text[from..]).map(|at| from + at..from + at + finder.needle().len())
            }
            Searcher::Pattern(pattern) => pattern.find_at(text, from).map(|found| found.range()),
        }
    }
}
