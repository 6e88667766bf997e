//! A table by rank that needs no hashing, and has memory only for the stretches of ranks that are used.

const STRETCH: usize = 64;

#[derive(Clone)]
pub(super) struct ByRank<T>(Vec<Option<Box<[Option<T>; STRETCH]>>>);

impl<T> Default for ByRank<T> {
    fn default() -> Self {
        ByRank(Vec::new())
    }
}

impl<T> ByRank<T> {
    #[inline(always)]
    pub fn place(&mut self, rank: u32) -> &mut Option<T> {
        let (stretch, within) = (rank as usize / STRETCH, rank as usize % STRETCH);
        if stretch >= self.0.len() {
            self.0.resize_with(stretch + 1, || None);
        }
        &mut self.0[stretch].get_or_insert_with(new_stretch)[within]
    }

    /// In rising order.
    pub fn places(&mut self) -> impl Iterator<Item = (u32, &mut Option<T>)> {
        let stretches = (0..).step_by(STRETCH).zip(&mut self.0);
        stretches.filter_map(|(first, stretch)| Some((first..).zip(stretch.as_mut()?.iter_mut()))).flatten()
    }
}

#[cold]
#[inline(never)]
fn new_stretch<T>() -> Box<[Option<T>; STRETCH]> {
    Box::new([const { None }; STRETCH])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn far_ranks_come_in_order_and_leave_gaps() {
        let mut table = ByRank::default();
        [4095, 0, 64, 63].into_iter().for_each(|rank| *table.place(rank) = Some(rank));
        let found: Vec<_> = table.places().filter_map(|(rank, place)| Some((rank, (*place)?))).collect();
        assert_eq!(found, [0, 63, 64, 4095].map(|rank| (rank, rank)));
        assert_eq!(table.places().count(), 3 * STRETCH);
    }
}
