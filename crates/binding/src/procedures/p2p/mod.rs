//! Point-to-point communication and requests.

mod active;
pub(crate) mod buffered;
pub(crate) mod completion;
pub(crate) mod exchange;
pub(crate) mod generalized;
pub(crate) mod partitioned;
pub(crate) mod receive;
pub(crate) mod requests;
pub(crate) mod send;
pub(crate) mod status;
