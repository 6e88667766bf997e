//! Datatypes.

pub(crate) mod addresses;
pub(crate) mod constructors;
pub(crate) mod contents;
pub(crate) mod counts;
pub(crate) mod lifetime;
pub(crate) mod packing;
pub(crate) mod predefined;
pub(crate) mod queries;
