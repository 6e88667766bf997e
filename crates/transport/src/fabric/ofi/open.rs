//! Choosing one of libfabric's providers and domains, and opening an endpoint on it.

use std::ffi::c_int;
use std::io::{self, ErrorKind};
use std::ptr::{null, null_mut};

use super::sys::*;
use super::{Objects, Ofi};
use crate::fabric::endpoint::{Facts, Wishes};
use crate::fabric::foreign::{blank, string, with_lock_limit};
use crate::fabric::packet::Sizes;

/// The first version of the interface that knows device memory, and the one that the declarations follow.
const OLDEST: u32 = 1 << 16 | 9;
const NEWEST: u32 = 1 << 16 | 17;
/// Providers that need no RDMA hardware. `psm3` may run over sockets.
const SOFTWARE: [&str; 8] = ["tcp", "net", "udp", "sockets", "shm", "sm2", "lnx", "psm3"];
/// A provider that injects this much has a far slower protocol for anything longer.
const LEAST_CUT: usize = 4096;
/// By default, the most that `ofi_rxm` sends in one piece.
const RXM_BUFFER: usize = 16 << 10;
/// Some providers call their queues endless.
const LONGEST_QUEUE: usize = 1 << 16;
/// The capabilities to ask for, and the duty to offer, best first. To offer registering every buffer would make EFA and
/// `ofi_rxm` insist on it, and EFA keep no cache, so that is the last resort.
const REQUESTS: [(u64, c_int); 4] = [(FI_RMA | FI_HMEM, 0), (FI_RMA, 0), (0, 0), (0, FI_MR_LOCAL)];
const LONGEST_NAME: usize = 1024;

impl Functions {
    pub(super) fn error(&self, call: &str, code: c_int) -> io::Error {
        // SAFETY: it returns a static string for any code.
        io::Error::other(format!("{call} failed: {}", unsafe { string((self.fi_strerror)(code)) }))
    }

    pub(super) fn check(&self, call: &str, status: c_int) -> io::Result<()> {
        match -status {
            ..=0 => Ok(()),
            FI_ENOMEM => Err(with_lock_limit(self.error(call, FI_ENOMEM))),
            code => Err(self.error(call, code)),
        }
    }
}

/// One way to open an endpoint.
struct Offer {
    info: *mut fi_info,
    /// With the layers above it, as `verbs;ofi_rxm`.
    provider: String,
    fabric: String,
    domain: String,
    format: u32,
}

impl Offer {
    fn is(&self, provider: &str) -> bool {
        self.provider.eq_ignore_ascii_case(provider) || self.provider.split(';').any(|it| it == provider)
    }

    fn is_hardware(&self) -> bool {
        !SOFTWARE.iter().any(|provider| self.is(provider))
    }
}

/// What the library offers, best first. The list is never freed, since providers may keep pointers into it.
fn offers(api: &Functions, wishes: &Wishes, (extras, duty): (u64, c_int)) -> io::Result<Vec<Offer>> {
    // The `shm` of some versions does not claim to reach its own host, so that is never asked for.
    let reach = if wishes.reaches_other_hosts { FI_REMOTE_COMM } else { 0 };
    let (mut list, mut offers) = (null_mut(), Vec::new());
    // SAFETY: the library allocates each `fi_info` with all its attributes.
    unsafe {
        let version = (api.fi_version)();
        if version < OLDEST {
            return Err(io::Error::other(format!("its version is 1.{}, and 1.9 is needed", version & 0xFFFF)));
        }
        let hints = (api.fi_dupinfo)(null()).as_mut().ok_or(ErrorKind::OutOfMemory)?;
        hints.caps = FI_MSG | FI_TAGGED | extras | reach;
        hints.mode = FI_CONTEXT | FI_CONTEXT2;
        (*hints.ep_attr).r#type = FI_EP_RDM;
        let domain = &mut *hints.domain_attr;
        (domain.threading, domain.data_progress) = (FI_THREAD_DOMAIN, FI_PROGRESS_MANUAL);
        (domain.resource_mgmt, domain.av_type) = (FI_RM_ENABLED, FI_AV_TABLE);
        domain.mr_mode = duty | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT | FI_MR_HMEM;
        let status = (api.fi_getinfo)(version.min(NEWEST), null(), null(), 0, hints, &mut list);
        (api.fi_freeinfo)(hints);
        if status != -FI_ENODATA {
            api.check("fi_getinfo", status)?;
        }
        while let Some(info) = list.as_ref() {
            let (provider, fabric) = (string((*info.fabric_attr).prov_name), string((*info.fabric_attr).name));
            if (*info.ep_attr).max_msg_size >= Sizes::FOR_SOCKETS.longest() {
                let domain = string((*info.domain_attr).name);
                offers.push(Offer { info: list, provider, fabric, domain, format: info.addr_format });
            }
            list = info.next;
        }
    }
    Ok(offers)
}

/// The best provider, with the most that it can do, on this rank's share of the cards that reach the same fabric.
fn choose(api: &Functions, wishes: &Wishes) -> io::Result<Offer> {
    let mut all = Vec::new();
    for request in REQUESTS.into_iter().skip(usize::from(!wishes.device_memory)) {
        all.extend(offers(api, wishes, request)?);
        if wishes.providers.is_empty() && all.iter().any(Offer::is_hardware) {
            break;
        }
    }
    let mut found: Vec<_> = all.iter().map(|offer| offer.provider.clone()).collect();
    let place = |offer: &Offer| wishes.providers.iter().position(|provider| offer.is(provider));
    all.retain(|offer| wishes.providers.is_empty() || place(offer).is_some());
    all.retain(|offer| offer.is_hardware() || !wishes.needs_hardware);
    let Some(best) = all.iter().min_by_key(|offer| (place(offer), !offer.is_hardware())) else {
        found.sort();
        found.dedup();
        let wanted = match &wishes.providers[..] {
            [] if wishes.needs_hardware => "RDMA hardware".into(),
            [] => "any provider".into(),
            providers => format!("the provider {}", providers.join(" or ")),
        };
        let found = if found.is_empty() { "nothing".into() } else { found.join(", ") };
        let filter = std::env::var("FI_PROVIDER").map_or(String::new(), |list| format!(" with FI_PROVIDER={list}"));
        let cause = format!("it finds no device for {wanted} that reaches the other ranks; it offers {found}{filter}");
        return Err(io::Error::new(ErrorKind::Unsupported, cause));
    };
    // `verbs` may offer a card a second time, for connections of another type.
    let kind_of = |it: &Offer| (it.provider.clone(), it.fabric.clone(), it.format, it.domain.ends_with("-xrc"));
    let (kind, mut domains) = (kind_of(best), std::collections::HashSet::new());
    all.retain(|it| kind_of(it) == kind && domains.insert(it.domain.clone()));
    Ok(all.swap_remove(wishes.local_rank % all.len()))
}

pub fn open(wishes: &Wishes) -> io::Result<Ofi> {
    let api = Functions::load()?;
    let offer = choose(&api, wishes)?;
    let explain =
        |error: io::Error| io::Error::new(error.kind(), format!("{} on {}: {error}", offer.provider, offer.domain));
    // SAFETY: the library has filled in the offer.
    unsafe { open_offer(api, &offer, wishes) }.map_err(explain)
}

unsafe fn open_offer(api: Functions, offer: &Offer, wishes: &Wishes) -> io::Result<Ofi> {
    // SAFETY: each call gets objects that earlier ones have opened, and attributes of the declared layout.
    unsafe {
        let (mut it, info): (Objects, _) = (blank(), &*offer.info);
        api.check("fi_fabric", (api.fi_fabric)(info.fabric_attr, &mut it.fabric, null_mut()))?;
        api.check("fi_domain", ((*(*it.fabric).ops).domain)(it.fabric, offer.info, &mut it.domain, null_mut()))?;
        let domain = &*(*it.domain).ops;

        let size = (*info.tx_attr).size.min(LONGEST_QUEUE) + (*info.rx_attr).size.min(LONGEST_QUEUE);
        let open_queue = |wait_obj, queue| {
            let mut attributes = fi_cq_attr { size, format: FI_CQ_FORMAT_MSG, wait_obj, ..blank() };
            (domain.cq_open)(it.domain, &mut attributes, queue, null_mut())
        };
        let can_wait = open_queue(FI_WAIT_FD, &raw mut it.queue) == 0;
        if !can_wait {
            it.queue = null_mut();
            api.check("opening a completion queue", open_queue(FI_WAIT_NONE, &raw mut it.queue))?;
        }
        let mut attributes = fi_av_attr { r#type: FI_AV_TABLE, count: wishes.ranks, ..blank() };
        api.check("fi_av_open", (domain.av_open)(it.domain, &mut attributes, &mut it.addresses, null_mut()))?;

        api.check("opening an endpoint", (domain.endpoint)(it.domain, offer.info, &mut it.endpoint, null_mut()))?;
        let (endpoint, ops) = (it.endpoint.cast::<fid>(), &*(*it.endpoint).fid.ops);
        api.check("fi_ep_bind", (ops.bind)(endpoint, it.addresses.cast(), 0))?;
        api.check("fi_ep_bind", (ops.bind)(endpoint, it.queue.cast(), FI_SEND | FI_RECV))?;
        api.check("opening the endpoint's queues", (ops.control)(endpoint, FI_ENABLE, null_mut()))?;

        let (mut name, mut len) = (vec![0; LONGEST_NAME], LONGEST_NAME);
        api.check("fi_getname", ((*(*it.endpoint).cm).getname)(endpoint, name.as_mut_ptr(), &mut len))?;
        name.truncate(len);
        let mut descriptor: c_int = -1;
        if can_wait {
            ((*(*it.queue).fid.ops).control)(it.queue.cast(), FI_GETWAIT, (&raw mut descriptor).cast());
        }
        let version = (api.fi_version)();
        let facts = Facts {
            network: format!("libfabric {} (address format {})", offer.provider, offer.format),
            summary: format!("{} on {} (version {}.{})", offer.provider, offer.domain, version >> 16, version & 0xFFFF),
            name,
            longest: (*info.ep_attr).max_msg_size,
            packets: match (*info.tx_attr).inject_size {
                _ if offer.is("ofi_rxm") => Sizes { cut: RXM_BUFFER, ..Sizes::USUAL },
                _ if offer.is("tcp") || offer.is("net") => Sizes::FOR_SOCKETS,
                cut @ LEAST_CUT.. => Sizes { cut, ..Sizes::USUAL },
                _ => Sizes::USUAL,
            },
            is_hardware: offer.is_hardware(),
            takes_device_memory: wishes.device_memory && info.caps & FI_HMEM != 0,
        };
        Ofi::new(api, it, info, facts, (descriptor >= 0).then_some(descriptor))
    }
}
