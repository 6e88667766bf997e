//! What the preloadable profiler library asks for: rank 0 writes the whole job's matrices at the end.
//!
//! The library is only a mark, and the work is done here. So it needs to wrap no procedure, serves every ABI and
//! language, and leaves the `PMPI_` names to other profilers.

use std::path::Path;

use volley_prof::{Figure, Traffic};

use super::output::{complain, print, traffic_text};
use crate::{Comm, Error, ErrorClass, Result};

pub(super) fn is_loaded() -> bool {
    // SAFETY: the name is a C string. The error that a miss leaves behind is taken, so that the program never sees it.
    unsafe {
        let mark = libc::dlsym(libc::RTLD_DEFAULT, c"volley_monitoring_prof".as_ptr());
        if mark.is_null() {
            libc::dlerror();
        }
        !mark.is_null()
    }
}

/// Collective, if the library is loaded.
pub(crate) fn write_matrices(world: &Comm) -> Result<()> {
    if !is_loaded() {
        return Ok(());
    }
    let engine = world.engine();
    let own = traffic_text(&engine.monitor().snapshot());
    // An exchange in which all but rank 0 get nothing.
    let mut letters = vec![Vec::new(); world.size() as usize];
    letters[0] = own.into_bytes();
    let texts = engine.block_on(world.collective().alltoall_vec(&letters))?;
    if world.rank() != 0 {
        return Ok(());
    }
    let mut traffic = Traffic::default();
    for text in texts {
        volley_prof::read(&String::from_utf8_lossy(&text), |line| traffic.add(line))
            .map_err(|damage| Error::new(ErrorClass::Other, format!("a rank's counts: {}", damage.reason)))?;
    }
    let (ranks, prefix) = (world.size(), engine.own_prefix("monitoring"));
    for (layer, matrices) in traffic.by_layer(ranks) {
        for figure in Figure::ALL {
            let name = format!("{prefix}_{layer}_{}.mat", figure.name());
            let saved = matrices.save(figure, Path::new(&name));
            if let Err(error) = saved.and_then(|()| print(&format!("writing {ranks}x{ranks} matrix to {name}\n"))) {
                complain(&format!("volley: cannot write '{name}': {error}\n"));
            }
        }
    }
    Ok(())
}
