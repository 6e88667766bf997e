//! What the programs on Volley and on rsmpi share: the data and the timing of `bench.c`.

pub const WINDOW: usize = 64;
pub const WORDS_IN_A_LINE: usize = 8;
const BATCHES: usize = 5;
const SECONDS: f64 = 0.15;

/// Room for some messages of `len` words, in a block as large as in `bench.c`, so that the pages are alike.
pub fn buffer<T: Copy + Default>(len: usize, messages: usize) -> &'static mut [T] {
    &mut vec![T::default(); len * (WINDOW + 2) + (1 << 19)].leak()[..len * messages]
}

/// Writes every `stride`-th word and the last one.
#[inline(always)]
pub fn fill(words: &mut [u64], stride: usize, value: u64) {
    let (last, mut at) = (words.len() - 1, 0);
    while at < last {
        words[at] = value.wrapping_add(at as u64);
        at += stride;
    }
    words[last] = value.wrapping_add(last as u64);
}

#[inline(always)]
pub fn check(words: &[u64], stride: usize, value: u64) {
    let (last, mut at) = (words.len() - 1, 0);
    let mut wrong = words[last] ^ value.wrapping_add(last as u64);
    while at < last {
        wrong |= words[at] ^ value.wrapping_add(at as u64);
        at += stride;
    }
    assert!(wrong == 0, "wrong result");
}

/// Gives this rank's operands of a sum their values for a step.
#[inline(always)]
pub fn fill_summands(values: &mut [f64], stamp: u64, rank: i64) {
    lines(values.len()).for_each(|at| values[at] = (stamp as i64 + rank + at as i64) as f64);
}

#[inline(always)]
pub fn check_sums(sums: &[f64], stamp: u64, ranks: i64) {
    let first = stamp as i64 * ranks + ranks * (ranks - 1) / 2;
    assert!(lines(sums.len()).all(|at| sums[at] == (first + at as i64 * ranks) as f64), "wrong result");
}

#[inline(always)]
fn lines(len: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(WORDS_IN_A_LINE)).map(|line| line * WORDS_IN_A_LINE)
}

/// The microseconds of a step, as the median of some batches. `batch` makes the steps of these numbers, which grow, and
/// gives the seconds of the slowest rank.
pub fn median<E>(mut batch: impl FnMut(std::ops::Range<u64>) -> Result<f64, E>) -> Result<f64, E> {
    let (mut steps, mut next) = (1, 1);
    let mut batch = |steps| {
        next += steps;
        batch(next - steps..next)
    };
    batch(2)?;
    while batch(steps)? < SECONDS / (2 * BATCHES) as f64 {
        steps *= 2;
    }
    let mut times = (0..BATCHES).map(|_| batch(steps)).collect::<Result<Vec<_>, E>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[BATCHES / 2] / steps as f64 * 1e6)
}
