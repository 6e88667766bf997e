//! The words through which a window's origins take turns at a target.

mod control;
pub mod gate;
pub mod lock;
mod primitives;

pub use control::Control;
