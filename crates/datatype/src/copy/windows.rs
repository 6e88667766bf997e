//! Copying with AVX-512: all the runs within 64 bytes of memory move with one load, one permutation and one store.
//!
//! A masked load or store touches only the bytes of its mask, so gaps are neither written nor need to be mapped.

use super::Records;
use crate::layout::{Places, Run, Strided};
use std::arch::x86_64::*;

const WIDTH: usize = 64;
/// With fewer runs than this in all, setting the windows up costs more than it saves.
const FEWEST_RUNS: usize = 32;
/// With fewer runs than this in a window, moving them one by one is as fast.
const FEWEST_RUNS_PER_WINDOW: usize = 3;
/// How many windows ahead the source is prefetched. The hardware alone does not keep up with these loops.
const PREFETCH_DISTANCE: isize = 48;

/// The data among the 64 bytes from a record's start.
#[derive(Clone, Copy)]
struct Window {
    /// A bit for each byte of data in memory.
    mask: u64,
    /// A bit for each packed byte.
    packed_mask: u64,
    /// For each byte of the destination, its place in the source.
    permutation: __m512i,
}

fn low_bits(count: usize) -> u64 {
    u64::MAX >> (WIDTH - count)
}

/// A bit for each byte of `fields`, if they ascend within one window.
fn mask_of(fields: &[Run]) -> Option<u64> {
    fields.iter().try_fold(0u64, |mask, field| {
        let start = usize::try_from(field.offset).ok()?;
        (start + field.len <= WIDTH && mask >> start == 0).then(|| mask | low_bits(field.len) << start)
    })
}

impl Window {
    /// The window over `records` records, each `stride` after the last, whose data is `mask`.
    #[inline]
    #[target_feature(enable = "avx512bw,avx512vbmi,avx512vbmi2,popcnt")]
    fn new<const PACKS: bool>(mask: u64, records: usize, stride: usize) -> Self {
        let mask = (0..records).fold(0, |all, record| all | mask << (record * stride));
        // SAFETY: any 64 bytes are a vector.
        let places = unsafe { std::mem::transmute::<[u8; WIDTH], __m512i>(std::array::from_fn(|place| place as u8)) };
        let permutation =
            if PACKS { _mm512_maskz_compress_epi8(mask, places) } else { _mm512_maskz_expand_epi8(mask, places) };
        Self { mask, packed_mask: low_bits(mask.count_ones() as usize), permutation }
    }

    /// Copies this window at each of `count` places, and returns the end of the packed bytes.
    #[inline]
    #[target_feature(enable = "avx512bw,avx512vbmi,avx512vbmi2,popcnt")]
    unsafe fn copy<const PACKS: bool>(self, places: impl Places, count: usize, mut packed: *mut u8) -> *mut u8 {
        let (from_mask, to_mask) = if PACKS { (self.mask, self.packed_mask) } else { (self.packed_mask, self.mask) };
        let len = self.mask.count_ones() as usize;
        // What follows the packed bytes may be a slot that another core is filling, so prefetching stops at their end.
        let last = packed.wrapping_add(count * len).wrapping_sub(1);
        let ahead = PREFETCH_DISTANCE.wrapping_mul(if PACKS { places.stride().unwrap_or(0) } else { len as isize });
        for address in places.take(count) {
            let (from, to) = super::ends::<PACKS>(address, packed);
            let wanted = from.wrapping_offset(ahead);
            _mm_prefetch::<_MM_HINT_T0>(if PACKS { wanted } else { wanted.min(last) }.cast());
            // SAFETY: the masks select the window's data and its packed bytes, for which the caller vouches.
            unsafe {
                let data = _mm512_maskz_loadu_epi8(from_mask, from.cast());
                _mm512_mask_storeu_epi8(to.cast(), to_mask, _mm512_permutexvar_epi8(self.permutation, data));
            }
            packed = packed.wrapping_add(len);
        }
        packed
    }
}

/// Copies the records, if the processor has the instructions and the runs are dense enough to gain by them.
///
/// # Safety
/// As for [`Records::copy`].
#[inline]
pub unsafe fn try_copy<const PACKS: bool>(records: Records<impl Places>, packed: *mut u8) -> bool {
    let Records { places, count, fields, .. } = records;
    if count * fields.len() < FEWEST_RUNS {
        return false;
    }
    let Some(mask) = mask_of(fields) else { return false };
    let span = WIDTH - mask.leading_zeros() as usize;
    let group = match places.stride() {
        Some(stride) if stride >= span as isize => (WIDTH - span) / stride as usize + 1,
        _ => 1,
    };
    let pays = group * fields.len() >= FEWEST_RUNS_PER_WINDOW
        && is_x86_feature_detected!("avx512vbmi")
        && is_x86_feature_detected!("avx512vbmi2");
    if pays {
        // SAFETY: the processor has the features (these two imply the others), and the caller vouches for the memory.
        unsafe { copy_groups::<PACKS>(places, count, mask, group, packed) };
    }
    pays
}

/// Copies `count` records whose data is `mask`, `group` of them to a window.
#[target_feature(enable = "avx512bw,avx512vbmi,avx512vbmi2,popcnt")]
unsafe fn copy_groups<const PACKS: bool>(places: impl Places, count: usize, mask: u64, group: usize, packed: *mut u8) {
    // SAFETY: the windows cover the records' fields and nothing else.
    unsafe {
        let Some(stride) = places.stride() else {
            Window::new::<PACKS>(mask, 1, 0).copy::<PACKS>(places, count, packed);
            return;
        };
        let groups = Strided { origin: places.at(0), stride: stride * group as isize };
        let (whole, rest) = (count / group, count % group);
        let packed = Window::new::<PACKS>(mask, group, stride as usize).copy::<PACKS>(groups, whole, packed);
        if rest > 0 {
            Window::new::<PACKS>(mask, rest, stride as usize).copy::<PACKS>(groups.skip(whole), 1, packed);
        }
    }
}
