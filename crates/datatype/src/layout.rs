//! Where a datatype's bytes lie.

#[derive(Debug)]
pub struct Layout;
