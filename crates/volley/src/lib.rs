//! MPI in safe Rust. This crate holds all of Volley's engine, so it needs no C compiler and no MPI on the system.
//!
//! ```
//! use volley::op::Sum;
//!
//! volley::run(|world| {
//!     let (rank, size) = (world.rank(), world.size());
//!     let mut from_left = 0;
//!     world.sendrecv(&rank, (rank + 1) % size, &mut from_left, (rank + size - 1) % size, 0)?;
//!
//!     let mut total = 0;
//!     world.allreduce(&from_left, &mut total, Sum)?;
//!     assert_eq!(total, size * (size - 1) / 2);
//!     Ok(())
//! })
//! ```
//!
//! Start it with `mpirun -n 4 program`. Without a launcher it is a job of one rank.
//!
//! | To | See |
//! |---|---|
//! | Send, receive, and call collectives | [`Comm`] |
//! | Send structs, parts of arrays, or anything that serde knows | [`Data`], [`Shape`], [`Comm::send_value`] |
//! | Overlap operations on borrowed buffers | [`scope`] |
//! | Keep an operation and its buffers as a value, or `await` it | [`Request`] |
//! | Reduce with a closure | [`op`] |
//! | Arrange ranks | [`Group`], [`Cartesian`], [`Comm::graph`] |
//! | Read and write other ranks' memory, or one file together | [`Window`], [`File`] |
//! | Test on several ranks | [`macro@test`] |
//!
//! Safe code cannot cause undefined behaviour, whatever the other ranks send. [`safety`] shows how.

#![deny(missing_docs)]

mod buffer;
mod collectives;
mod comm;
mod data;
mod error;
mod file;
mod group;
mod landing;
mod messages;
pub mod op;
mod peer;
mod request;
mod runtime;
pub mod safety;
mod shape;
#[cfg(feature = "test")]
mod testing;
mod topology;
mod values;
mod window;

pub use buffer::{Borrowed, Buffer, BufferMut, Contiguous, Owned};
pub use comm::Comm;
pub use data::Data;
pub use error::{Error, Result};
pub use file::File;
pub use group::Group;
pub use peer::{Any, Dest, Source, Status, TagPattern};
pub use request::{Request, Scope, ScopedRequest, scope};
pub use runtime::{abort, run};
pub use shape::{Shape, View};
pub use topology::Cartesian;
pub use volley_engine::ErrorClass;
pub use window::{Epoch, Window};

/// Makes a struct, or an enum without fields, into [`Data`](trait@Data).
///
/// A struct travels as its fields in the order of their declaration, without padding. An enum needs an integer `repr`.
///
/// ```
/// #[derive(Clone, Copy, Debug, PartialEq, volley::Data)]
/// #[repr(u8)]
/// enum Kind { Electron, Proton }
///
/// #[derive(Clone, Copy, Debug, PartialEq, volley::Data)]
/// struct Particle { kind: Kind, position: [f64; 3] }
///
/// volley::run(|world| {
///     let particle = Particle { kind: Kind::Proton, position: [0.0, 1.0, 2.0] };
///     world.send(&particle, world.rank(), 0)?;
///     assert_eq!(world.recv_vec::<Particle>(world.rank(), 0)?.0, [particle]);
///     Ok(())
/// })
/// ```
pub use volley_macros::Data;

/// Makes a test that plain `cargo test` runs on several ranks. It needs no `mpirun`: the test program is its own.
///
/// The function takes the world, and returns nothing or a `Result`. `ranks` is a number, 2 by default, or a list of
/// numbers for one job each. If a rank panics, returns an error or crashes, the test fails with that rank's number and
/// message, which `#[should_panic(expected = "...")]` can match.
///
/// ```
/// #[volley::test(ranks = [1, 4])]
/// fn everyone_hears_the_root(world: &mut volley::Comm) -> volley::Result<()> {
///     let mut word = world.rank() + 7;
///     world.bcast(&mut word, 0)?;
///     assert_eq!(word, 7);
///     Ok(())
/// }
/// ```
#[cfg(feature = "test")]
pub use volley_macros::test;

/// What the macros' output refers to.
#[doc(hidden)]
pub mod __private {
    pub use crate::buffer::Items;
    pub use crate::data::{Description, replace_unless};
    #[cfg(feature = "test")]
    pub use crate::testing::{launch_if_asked, run_test};
}
