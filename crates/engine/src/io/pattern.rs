//! Which bytes of an aggregator's window a rank accesses, and which all ranks together have written.

use std::ops::Range;

use volley_datatype::copy_bytes;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::view::Region;

/// `count` runs of `len` bytes that start `step` apart.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Stride {
    start: u32,
    len: u32,
    step: u32,
    count: u32,
}

/// Ascending runs within a window.
pub(super) struct Pattern(pub Vec<Stride>);

impl Pattern {
    /// The runs of `part` of a region, in a window that starts at `origin`.
    pub fn of(region: &Region, part: Range<usize>, origin: u64) -> Pattern {
        let mut strides: Vec<Stride> = Vec::new();
        region.for_each_run(part, |run| {
            let (start, len) = ((run.at - origin) as u32, run.len as u32);
            match strides.last_mut().filter(|last| last.len == len) {
                Some(last) if last.count == 1 => (last.step, last.count) = (start - last.start, 2),
                Some(last) if last.start + last.count * last.step == start => last.count += 1,
                _ => strides.push(Stride { start, len, step: 0, count: 1 }),
            }
        });
        Pattern(strides)
    }

    /// The number of bytes.
    pub fn len(&self) -> usize {
        self.0.iter().map(|stride| (stride.len * stride.count) as usize).sum()
    }

    #[inline]
    fn for_each_run(&self, mut visit: impl FnMut(Range<usize>)) {
        for &Stride { start, len, step, count } in &self.0 {
            (0..count).map(|index| start + index * step).for_each(|at| visit(at as usize..(at + len) as usize));
        }
    }

    /// Puts packed data in its places.
    pub fn scatter(&self, mut packed: &[u8], window: &mut [u8], written: &mut Coverage) {
        self.for_each_run(|run| {
            copy(packed.split_off(..run.len()).expect("the data fills the pattern"), &mut window[run.clone()]);
            written.insert(run);
        });
    }

    /// Packs the bytes that lie within `window`, which is short at the end of the file, and returns their number.
    pub fn gather(&self, window: &[u8], packed: &mut [u8]) -> usize {
        let mut done = 0;
        self.for_each_run(|run| {
            let found = &window[run.start.min(window.len())..run.end.min(window.len())];
            copy(found, &mut packed[done..]);
            done += found.len();
        });
        done
    }
}

/// Copies to the start of `to`, with no call for a short run.
#[inline(always)]
pub(super) fn copy(from: &[u8], to: &mut [u8]) {
    // SAFETY: both slices have this length, and are borrowed apart.
    unsafe { copy_bytes(from.as_ptr(), to[..from.len()].as_mut_ptr(), from.len()) }
}

const WORD: usize = u64::BITS as usize;

/// A set of a window's bytes. Ranks may write the same bytes, so counting them would not reveal the holes.
pub(super) struct Coverage(Vec<u64>);

impl Coverage {
    pub fn new(len: usize) -> Self {
        Coverage(vec![0; len.div_ceil(WORD)])
    }

    #[inline]
    fn insert(&mut self, run: Range<usize>) {
        let last_byte = run.end - 1;
        let (head, tail) = (!0 << (run.start % WORD), !0 >> (WORD - 1 - last_byte % WORD));
        match &mut self.0[run.start / WORD..=last_byte / WORD] {
            [first, middle @ .., last] => {
                (*first, *last) = (*first | head, *last | tail);
                middle.fill(!0);
            }
            only => only[0] |= head & tail,
        }
    }

    /// The first byte from `from` on that is in the set, or that is not.
    fn find(&self, from: usize, is_in: bool) -> Option<usize> {
        let (flip, index) = (if is_in { 0 } else { !0 }, from / WORD);
        let (index, word) = match (self.0.get(index)? ^ flip) & (!0 << (from % WORD)) {
            0 => (index + 1..).zip(&self.0[index + 1..]).map(|(at, word)| (at, word ^ flip)).find(|at| at.1 != 0)?,
            word => (index, word),
        };
        Some(index * WORD + word.trailing_zeros() as usize)
    }

    /// The maximal runs, ascending.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = self.find(end, true)?;
            end = self.find(start, false).unwrap_or(self.0.len() * WORD);
            Some(start..end)
        })
    }
}
