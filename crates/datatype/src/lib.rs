//! MPI's datatypes: type maps, the layouts that they compile to, the copy engine and the reduction kernels.
//!
//! A [`Datatype`] keeps the description that it was built from, and a [`Layout`], which says only where its bytes
//! lie. A [`Buffer`] lays that over a program's memory and copies any byte range of the packed data. A [`Kernel`]
//! combines packed elements. This crate does no I/O and knows no C ABI.

mod buffer;
mod copy;
mod datatype;
mod device;
mod error;
mod layout;
mod predefined;
mod reduce;

pub use buffer::Buffer;
pub use copy::{copy_bytes, copy_flag_or_bytes, overwrite_lines};
pub use datatype::{
    Constructor, Datatype, DistributedDimension, Distribution, FortranKind, Lengths, MAX_NESTING, Order,
    SubarrayDimension, TypeClass, Unit,
};
pub use device::Device;
pub use error::TypeError;
pub use layout::{Flat, Layout, Table};
pub use predefined::{Predefined, Representation};
pub use reduce::{Kernel, Op};
