//! What MPI says that a program's steps do, worked out serially and without the engine.

pub mod collectives;
pub mod comms;
pub mod layout;
pub mod messages;
pub mod windows;

use fastrand::Rng;

use crate::program::Op;

pub type Bytes = Vec<u8>;

/// What a buffer holds where nothing has been written.
pub const BLANK: u8 = 0xA5;

/// Random values that every rank can work out alike, from keys that say what they are for.
#[derive(Clone, Copy)]
pub struct Dice(pub u64);

impl Dice {
    pub fn rng<const N: usize>(self, keys: [usize; N]) -> Rng {
        keys.into_iter()
            .fold(Rng::with_seed(self.0).fork(), |mut rng, key| Rng::with_seed(rng.u64(..) ^ key as u64).fork())
    }

    pub fn bytes<const N: usize>(self, keys: [usize; N], len: usize) -> Bytes {
        let mut bytes = vec![0; len];
        self.rng(keys).fill(&mut bytes);
        bytes
    }
}

/// Computes `left = left op right` on unsigned elements of `width` bytes.
pub fn combine(op: Op, width: usize, left: &mut [u8], right: &[u8]) {
    assert_eq!(left.len(), right.len());
    match width {
        1 => combine_elements::<1>(op, left, right),
        2 => combine_elements::<2>(op, left, right),
        4 => combine_elements::<4>(op, left, right),
        _ => combine_elements::<8>(op, left, right),
    }
}

fn combine_elements<const WIDTH: usize>(op: Op, left: &mut [u8], right: &[u8]) {
    let value = |bytes: &[u8; WIDTH]| {
        let mut word = [0; 8];
        word[..WIDTH].copy_from_slice(bytes);
        u64::from_le_bytes(word)
    };
    let (half, low) = (4 * WIDTH, (1u64 << (4 * WIDTH)) - 1);
    for (left, right) in left.as_chunks_mut().0.iter_mut().zip(right.as_chunks().0) {
        let (a, b) = (value(left), value(right));
        let result = match op {
            Op::Sum | Op::OwnSum => a.wrapping_add(b),
            Op::Max => a.max(b),
            Op::Xor => a ^ b,
            Op::Replace => b,
            Op::Keep => a,
            // Each is the map x -> mx + c, with an odd m in its lower half and c in its upper.
            Op::Compose => {
                (a | 1).wrapping_mul(b | 1) & low | ((a & low | 1) * (b >> half)).wrapping_add(a >> half) << half
            }
        };
        left.copy_from_slice(&result.to_le_bytes()[..WIDTH]);
    }
}
