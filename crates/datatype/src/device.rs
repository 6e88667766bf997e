//! Memory that the processor must not touch, such as a GPU's.
//!
//! A buffer in such memory always has a layout, and the layout names the device. So it never passes for contiguous
//! bytes, and the copy engine's paths for those need not ask.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use crate::Buffer;

/// Copies on behalf of the copy engine. Offsets count packed bytes, and each copy has ended when its call returns.
pub trait Device: Any + Debug + Send + Sync {
    /// Fills `out` with the bytes of `buffer` from `offset` on.
    fn read(&self, buffer: &Buffer, offset: usize, out: &mut [u8]);

    /// Stores `data` as the bytes of `buffer` from `offset` on.
    fn write(&self, buffer: &Buffer, offset: usize, data: &[u8]);

    /// Copies `len` bytes to a buffer of this device, if it can reach the source.
    fn copy(&self, _to: (&Buffer, usize), _from: (&Buffer, usize), _len: usize) -> bool {
        false
    }

    /// What [`Buffer::streamed`] puts in this device's place, if anything.
    fn streamed(&self, _buffer: &Buffer, _end: usize) -> Option<Arc<dyn Device>> {
        None
    }
}
