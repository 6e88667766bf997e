//! Opening a worker of UCX, which chooses its devices itself.

use std::io::{self, ErrorKind};
use std::ptr::null_mut;

use super::sys::*;
use super::{Mailbox, PACKETS, Ucx, on_packet};
use crate::fabric::endpoint::{Facts, Wishes};
use crate::fabric::foreign::{blank, string, with_lock_limit};
use crate::fabric::packet::Sizes;

/// The first version with the calls that are used.
const VERSION: (u32, u32) = (1, 10);
/// How the names of UCX's transports for network cards start.
const HARDWARE: [&str; 5] = ["rc_", "dc_", "ud_", "srd", "ugni"];
/// Without a card to do the copying, a rendezvous pays only from here.
const CARRIED_IN_SOFTWARE: usize = 48 << 10;

impl Functions {
    pub(super) fn check(&self, call: &str, status: Status) -> io::Result<()> {
        // SAFETY: it returns a static string for any status.
        let text = || format!("{call} failed: {}", unsafe { string((self.ucs_status_string)(status)) });
        match status {
            UCS_OK.. => Ok(()),
            UCS_ERR_NO_MEMORY | UCS_ERR_IO_ERROR => Err(with_lock_limit(io::Error::other(text()))),
            UCS_ERR_NO_DEVICE => Err(io::Error::new(ErrorKind::Unsupported, text())),
            _ => Err(io::Error::other(text())),
        }
    }
}

impl Ucx {
    /// UCX tells its transports only in print, on lines that end as `rc_mlx5/mlx5_0:1` does.
    fn transports(&self) -> Vec<String> {
        let (mut start, mut len) = (null_mut(), 0);
        // SAFETY: closing the stream leaves a string, which is ours to free.
        let text = unsafe {
            let stream = libc::open_memstream(&mut start, &mut len);
            if !stream.is_null() {
                (self.api.ucp_context_print_info)(self.context, stream);
                libc::fclose(stream);
            }
            let text = string(start);
            libc::free(start.cast());
            text
        };
        let resources = text.lines().filter(|line| line.contains("resource"));
        resources.filter_map(|line| Some(line.split_whitespace().last()?.into())).collect()
    }
}

pub fn open(wishes: &Wishes) -> io::Result<Ucx> {
    let api = Functions::load()?;
    let facts = Facts {
        network: "UCX".into(),
        summary: String::new(),
        name: Vec::new(),
        longest: usize::MAX,
        packets: Sizes::USUAL,
        is_hardware: false,
        takes_device_memory: false,
    };
    let mailbox: &Mailbox = Box::leak(Box::default());
    let mut ucx =
        Ucx { api, facts, context: null_mut(), worker: null_mut(), descriptor: -1, mailbox, spare: null_mut() };
    // SAFETY: each call gets objects that earlier ones have opened, and parameters of the declared layout.
    unsafe {
        let parameters = ucp_params {
            field_mask: UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
            features: UCP_FEATURE_AM | UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP,
            estimated_num_eps: wishes.ranks,
            ..blank()
        };
        let status = (ucx.api.ucp_init_version)(VERSION.0, VERSION.1, &parameters, null_mut(), &mut ucx.context);
        ucx.api.check("ucp_init", status)?;
        let (transports, version) = (ucx.transports(), string((ucx.api.ucp_get_version_string)()));
        ucx.facts.summary = format!("{} (version {version})", transports.join(", "));
        ucx.facts.is_hardware = transports.iter().any(|name| HARDWARE.iter().any(|start| name.starts_with(start)));
        if !ucx.facts.is_hardware {
            ucx.facts.packets.carried = CARRIED_IN_SOFTWARE;
            if wishes.needs_hardware {
                let cause = format!("it finds no device for RDMA hardware; it offers {}", ucx.facts.summary);
                return Err(io::Error::new(ErrorKind::Unsupported, cause));
            }
        }
        let Ucx { api, facts, context, worker, descriptor, .. } = &mut ucx;
        let mut attributes = ucp_context_attr { field_mask: UCP_ATTR_FIELD_MEMORY_TYPES, ..blank() };
        api.check("ucp_context_query", (api.ucp_context_query)(*context, &mut attributes))?;
        facts.takes_device_memory = wishes.device_memory && attributes.memory_types & 1 << UCS_MEMORY_TYPE_CUDA != 0;

        let (field_mask, thread_mode) = (UCP_WORKER_PARAM_FIELD_THREAD_MODE, UCS_THREAD_MODE_SERIALIZED);
        let parameters = ucp_worker_params { field_mask, thread_mode, ..blank() };
        api.check("opening a worker's queues", (api.ucp_worker_create)(*context, &parameters, worker))?;
        api.check("ucp_worker_get_efd", (api.ucp_worker_get_efd)(*worker, descriptor))?;
        let handler = ucp_am_handler_param {
            field_mask: UCP_AM_HANDLER_PARAM_FIELD_ID
                | UCP_AM_HANDLER_PARAM_FIELD_FLAGS
                | UCP_AM_HANDLER_PARAM_FIELD_CB
                | UCP_AM_HANDLER_PARAM_FIELD_ARG,
            id: PACKETS,
            flags: UCP_AM_FLAG_WHOLE_MSG,
            cb: on_packet,
            arg: std::ptr::from_ref(mailbox).cast_mut().cast(),
        };
        api.check("setting a handler", (api.ucp_worker_set_am_recv_handler)(*worker, &handler))?;

        let mut attributes = ucp_worker_attr {
            field_mask: UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
            address_flags: if wishes.reaches_own_host { 0 } else { UCP_WORKER_ADDRESS_FLAG_NET_ONLY },
            ..blank()
        };
        api.check("ucp_worker_query", (api.ucp_worker_query)(*worker, &mut attributes))?;
        facts.name = std::slice::from_raw_parts(attributes.address, attributes.address_length).into();
        (api.ucp_worker_release_address)(*worker, attributes.address);
    }
    Ok(ucx)
}
