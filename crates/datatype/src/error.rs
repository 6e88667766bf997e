//! Why a datatype cannot be built or used.

/// Why a datatype cannot be built or used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TypeError {
    #[error("{count} items of this datatype reach further than a 64-bit address can")]
    BufferOverflow { count: usize },
}
