//! Collectives on plain values, for the engine's own use.

use volley_datatype::Buffer;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Blocks, Collective};
use crate::Result;

/// Data that can travel as its bytes.
pub trait Plain: FromBytes + IntoBytes + Immutable + Copy + Send + Sync {}

impl<T: FromBytes + IntoBytes + Immutable + Copy + Send + Sync> Plain for T {}

/// Every use below awaits its operation while the values are borrowed, and an abandoned one touches nothing.
fn source<T: Plain>(values: &[T]) -> Buffer {
    // SAFETY: see above; the buffer is only sent.
    unsafe { Buffer::contiguous(values.as_ptr().cast_mut().cast(), size_of_val(values)) }
}

fn target<T: Plain>(values: &mut [T]) -> Buffer {
    // SAFETY: as in `source`; any bytes are valid values.
    unsafe { Buffer::contiguous(values.as_mut_ptr().cast(), size_of_val(values)) }
}

fn zeroed<T: Plain>(len: usize) -> Vec<T> {
    vec![T::new_zeroed(); len]
}

impl Collective<'_> {
    /// The root's value. The others' values are ignored.
    pub async fn bcast_value<T: Plain>(self, value: T, root: u32) -> Result<T> {
        let mut values = [value];
        self.bcast(&target(&mut values), root).await?;
        Ok(values[0])
    }

    /// The root's values, however many they are.
    pub async fn bcast_vec<T: Plain>(self, mut values: Vec<T>, root: u32) -> Result<Vec<T>> {
        let len = self.bcast_value(values.len(), root).await?;
        values.resize(len, T::new_zeroed());
        self.bcast(&target(&mut values), root).await?;
        Ok(values)
    }

    /// Each rank's value at the root, and nothing elsewhere.
    pub async fn gather_value<T: Plain>(self, value: T, root: u32) -> Result<Vec<T>> {
        let mut all = zeroed(if self.rank() == root { self.peers() as usize } else { 0 });
        self.gather(&source(&[value]), &Blocks::packed(target(&mut all), size_of::<T>()), root).await?;
        Ok(all)
    }

    /// Each peer's value.
    pub async fn allgather_value<T: Plain>(self, value: T) -> Result<Vec<T>> {
        let mut all = zeroed(self.peers() as usize);
        self.allgather(&source(&[value]), &Blocks::packed(target(&mut all), size_of::<T>())).await?;
        Ok(all)
    }

    /// Each peer's values, however many they are.
    pub async fn allgather_vec<T: Plain>(self, values: &[T]) -> Result<Vec<Vec<T>>> {
        let mut all: Vec<Vec<T>> = self.allgather_value(values.len()).await?.into_iter().map(zeroed).collect();
        let blocks = all.iter_mut().map(|values| target(values)).collect();
        self.allgatherv(&source(values), &blocks).await?;
        Ok(all)
    }

    /// Gives each peer one value, and returns the one from each.
    pub async fn alltoall_value<T: Plain>(self, values: &[T]) -> Result<Vec<T>> {
        let mut all = zeroed(self.peers() as usize);
        let blocks = |buffer| Blocks::packed(buffer, size_of::<T>());
        self.alltoall(&blocks(source(values)), &blocks(target(&mut all))).await?;
        Ok(all)
    }

    /// Gives each peer any number of values, and returns those from each.
    pub async fn alltoall_vec<T: Plain>(self, values: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
        let lens: Vec<usize> = values.iter().map(Vec::len).collect();
        let mut all: Vec<Vec<T>> = self.alltoall_value(&lens).await?.into_iter().map(zeroed).collect();
        let sent = values.iter().map(|values| source(values)).collect();
        let received = all.iter_mut().map(|values| target(values)).collect();
        self.alltoallv(&sent, &received).await?;
        Ok(all)
    }

    /// All the values of an intracommunicator, combined in rank order by an associative function.
    pub async fn allreduce_value<T: Plain>(self, value: T, combine: impl Fn(T, T) -> T + Send + Sync) -> Result<T> {
        Ok(self.allgather_value(value).await?.into_iter().reduce(combine).expect("a group has members"))
    }
}
