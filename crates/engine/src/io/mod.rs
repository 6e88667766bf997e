//! Parallel files.
//!
//! A [`View`] turns a rank's stream of bytes into places in the file, and an [`Access`] is a stretch of that stream
//! together with its data. `storage` moves such data with system calls. In a collective access the ranks compare
//! plans (`strategy`), and then either each moves its own data or they exchange it first (`two_phase`).
//!
//! Nothing is cached, and no write reads or touches a byte outside its view.

mod access;
mod agreement;
mod counter;
mod file;
mod hints;
mod pattern;
mod pointers;
mod representation;
mod storage;
mod strategy;
#[cfg(test)]
mod tests;
mod two_phase;
mod view;

pub use access::{Access, Direction};
pub use file::{File, OpenMode, delete};
pub use pointers::Whence;
pub use representation::{Prefix, prefix_in_file, type_in_file};
pub use view::View;
