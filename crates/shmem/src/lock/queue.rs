//! A queue of PEs that each wait on their own memory (Mellor-Crummey and Scott), so they get a lock in order.
//!
//! A PE's name is its number plus one, so zeroed words are a free lock.

/// A thread of this PE holds the lock or is in the queue.
pub const CLAIMED: u32 = 1 << 31;
/// The PE before this one has passed the lock on.
const GRANTED: u32 = 1 << 30;
/// The PE after this one.
const NEXT: u32 = GRANTED - 1;

#[derive(Clone, Copy)]
pub enum Word {
    /// Names the last PE in the queue.
    Tail,
    /// The place in the queue of the PE of this name.
    Place(u32),
}

/// A lock's words as one PE reaches them. Updates are sequentially consistent, and those that fetch give the old value.
pub trait Queue {
    type Error;

    fn name(&self) -> u32;

    fn swap(&self, word: Word, new: u32) -> Result<u32, Self::Error>;

    fn compare_swap(&self, word: Word, expected: u32, new: u32) -> Result<u32, Self::Error>;

    fn add(&self, word: Word, bits: u32) -> Result<(), Self::Error>;

    /// Gives this PE's place once it is as wanted, and acquires what the PE that made it so has written.
    fn await_place(&self, is_wanted: impl Fn(u32) -> bool) -> u32;

    /// A PE has one place, so its threads take turns at it.
    fn try_claim(&self) -> Result<bool, Self::Error> {
        Ok(self.compare_swap(Word::Place(self.name()), 0, CLAIMED)? == 0)
    }

    fn vacate(&self) -> Result<(), Self::Error> {
        self.swap(Word::Place(self.name()), 0).map(drop)
    }

    /// For the thread that has claimed the place. Returns with the lock.
    fn line_up(&self) -> Result<(), Self::Error> {
        let before = self.swap(Word::Tail, self.name())?;
        if before != 0 {
            self.add(Word::Place(before), self.name())?;
            self.await_place(|place| place & GRANTED != 0);
        }
        Ok(())
    }

    fn try_take(&self) -> Result<bool, Self::Error> {
        if !self.try_claim()? {
            return Ok(false);
        } else if self.compare_swap(Word::Tail, 0, self.name())? == 0 {
            return Ok(true);
        }
        self.vacate().map(|()| false)
    }

    /// `place` is what the holder has last seen of its own.
    fn pass_on(&self, place: u32) -> Result<(), Self::Error> {
        if place & NEXT != 0 || self.compare_swap(Word::Tail, self.name(), 0)? != self.name() {
            let next = self.await_place(|place| place & NEXT != 0) & NEXT;
            self.add(Word::Place(next), GRANTED)?;
        }
        self.vacate()
    }
}
