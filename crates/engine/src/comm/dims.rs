//! Choosing a balanced grid.

use crate::{Error, ErrorClass, Result};

/// A number of ranks has fewer prime factors than this, so any further dimensions have size 1.
const MOST_FACTORS: usize = u32::BITS as usize;

/// Fills the zeros of `dims` so that the product is `ranks`, with falling sizes that are as close together as can be.
pub fn fill_dims(ranks: u32, dims: &mut [u32]) -> Result<()> {
    if ranks == 0 {
        return Err(Error::new(ErrorClass::Arg, "a grid cannot have 0 nodes"));
    }
    let fixed = dims.iter().fold(1u64, |product, &size| product.saturating_mul(size.max(1).into()));
    let free = dims.iter().filter(|&&size| size == 0).count();
    if !u64::from(ranks).is_multiple_of(fixed) || (free == 0 && fixed != ranks.into()) {
        let cause = format!("{ranks} nodes do not fill a grid whose given dimensions have the product {fixed}");
        return Err(Error::new(ErrorClass::Dims, cause).with_cure("set to 0 the dimensions that MPI should choose"));
    }
    let mut factors = balanced_factors(ranks / fixed as u32, free.min(MOST_FACTORS)).into_iter();
    dims.iter_mut().filter(|size| **size == 0).for_each(|size| *size = factors.next().unwrap_or(1));
    Ok(())
}

/// Of the factorings with the least distance from largest to smallest, the one whose small factors are largest.
fn balanced_factors(product: u32, count: usize) -> Vec<u32> {
    let small = (1..=product.isqrt()).filter(|&divisor| product.is_multiple_of(divisor));
    let mut divisors: Vec<u32> = small.flat_map(|divisor| [divisor, product / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut search = Search { chosen: Vec::new(), best: Vec::new(), spread: u32::MAX };
    search.extend(product, count as u32, &divisors);
    search.best
}

struct Search {
    chosen: Vec<u32>,
    best: Vec<u32>,
    spread: u32,
}

impl Search {
    /// Tries every promising way to write `rest` as `count` falling factors from `divisors`.
    fn extend(&mut self, rest: u32, count: u32, divisors: &[u32]) {
        if count == 0 {
            let spread =
                self.chosen.first().zip(self.chosen.last()).map_or(0, |(largest, smallest)| largest - smallest);
            if spread < self.spread || (spread == self.spread && self.chosen.iter().rev().gt(self.best.iter().rev())) {
                (self.spread, self.best) = (spread, self.chosen.clone());
            }
            return;
        }
        let too_small = divisors.partition_point(|divisor| divisor.saturating_pow(count) < rest);
        for (index, &factor) in divisors.iter().enumerate().skip(too_small) {
            // To match the best, no factor may be below this. A larger factor only makes that harder.
            let floor = self.chosen.first().unwrap_or(&factor).saturating_sub(self.spread).max(1);
            if floor.saturating_pow(count - 1) > rest / factor {
                break;
            }
            if factor >= floor && rest.is_multiple_of(factor) {
                self.chosen.push(factor);
                self.extend(rest / factor, count - 1, &divisors[..=index]);
                self.chosen.pop();
            }
        }
    }
}
