//! Open MPI's `.prof` files of traffic counts, and the matrices that are made of them.

mod files;
mod line;
mod matrix;

pub use files::{check_writable, file_name, split_file_name, try_writing};
pub use line::{Damage, Flow, Line, MOST_RANKS, Pattern, Section, read};
pub use matrix::{Figure, Matrices, Traffic};
