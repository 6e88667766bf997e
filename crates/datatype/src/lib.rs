//! MPI's datatypes: type maps, the layouts that they compile to, the copy engine and the reduction kernels.
//!
//! This crate does no I/O and knows no C ABI.

mod buffer;
mod bytes;
mod datatype;
mod error;
mod layout;
mod predefined;
mod reduce;

pub use buffer::Buffer;
pub use bytes::copy_bytes;
pub use datatype::Datatype;
pub use error::TypeError;
pub use predefined::Predefined;
pub use reduce::{Kernel, Op};
