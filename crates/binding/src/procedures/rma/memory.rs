//! Memory that other ranks can map.

use super::hints;
use crate::prelude::*;

pub(super) fn check_size(size: isize) -> Result<usize> {
    usize::try_from(size).map_err(|_| error!(ERR_SIZE, "size is {size}, which is negative"; "pass a number of bytes"))
}

pub fn alloc_mem(size: isize, info: Option<&Info>, baseptr: Out<Pointer>) -> Result {
    let block = runtime::engine().allocate(check_size(size)?, hints::alignment(info))?;
    baseptr.set(Pointer(block.as_ptr().cast()))
}

/// Like `free`, it takes a null pointer.
pub fn free_mem(base: Address) -> Result {
    if !base.pointer().is_null() {
        // SAFETY: the program says that it is done with the block.
        unsafe { runtime::engine().deallocate(base.pointer()) }?;
    }
    Ok(())
}
