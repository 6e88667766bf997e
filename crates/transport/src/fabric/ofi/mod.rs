//! An endpoint of libfabric, of the reliable and unconnected kind.

mod open;
pub(super) mod sys;

use std::ffi::{c_int, c_void};
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, RawFd};
use std::ptr::{null_mut, with_exposed_provenance_mut};

pub use open::open;
use sys::*;

use super::endpoint::{Address, Endpoint, Event, Facts, Posted, Verb, Work};
use super::foreign::{blank, string, with_lock_limit};
use crate::{Access, Region, Remote, Span};

/// How many packets can arrive between two polls before the provider must keep them.
const INBOXES: usize = 64;
const ENTRIES_PER_POLL: usize = 16;

/// Null until opened.
struct Objects {
    fabric: *mut fid_fabric,
    domain: *mut fid_domain,
    queue: *mut fid_cq,
    addresses: *mut fid_av,
    endpoint: *mut fid_ep,
}

/// Returns false if the object refuses, because it is still in use.
///
/// # Safety
/// The object is null or open, and is not used once it is closed.
unsafe fn close<T>(object: *mut T) -> bool {
    let object = object.cast::<fid>();
    // SAFETY: every object starts with a `fid`.
    object.is_null() || unsafe { ((*(*object).ops).close)(object) } == 0
}

impl Drop for Objects {
    fn drop(&mut self) {
        // SAFETY: each is closed before those that it was bound to or opened from.
        unsafe {
            close(self.endpoint);
            close(self.addresses);
            close(self.queue);
            close(self.domain);
            close(self.fabric);
        }
    }
}

/// What the provider hands back when an operation ends. It starts with the room that the provider may ask for.
#[repr(C)]
struct Context {
    _room: fi_context2,
    token: usize,
    /// Set for the receive of a packet.
    inbox: *mut u8,
    /// That of the inbox, or one for this operation alone, or null.
    region: *mut fid_mr,
}

pub struct Ofi {
    /// First, so that the provider has let go of the memory below when that is freed.
    objects: Objects,
    api: Functions,
    facts: Facts,
    descriptor: Option<RawFd>,
    memory_mode: c_int,
    can_read_and_write: bool,
    longest_injected: usize,
    last_key: u64,
    inbox_len: usize,
    inboxes: Vec<u8>,
    contexts: Vec<*mut Context>,
    spare: Vec<*mut Context>,
    /// Inboxes that the provider has had no room for.
    unposted: Vec<*mut Context>,
    /// The registrations that belong to no single operation.
    lasting: Vec<*mut fid_mr>,
}

// SAFETY: under `FI_THREAD_DOMAIN` any thread may use the objects, one at a time.
unsafe impl Send for Ofi {}

impl Drop for Ofi {
    fn drop(&mut self) {
        // SAFETY: a closed endpoint uses no context any more, and each came from a `Box`.
        unsafe {
            // Some providers want the endpoint closed before its regions, and some after them.
            let endpoint = std::mem::take(&mut self.objects.endpoint);
            let is_closed = close(endpoint);
            self.lasting.drain(..).for_each(|region| _ = close(region));
            if !is_closed {
                close(endpoint);
            }
            self.contexts.drain(..).for_each(|context| drop(Box::from_raw(context)));
        }
    }
}

impl Ofi {
    unsafe fn new(
        api: Functions,
        objects: Objects,
        info: &fi_info,
        facts: Facts,
        fd: Option<RawFd>,
    ) -> io::Result<Self> {
        // SAFETY: the caller got `info` from the library.
        let (sending, receiving, domain) = unsafe { (&*info.tx_attr, &*info.rx_attr, &*info.domain_attr) };
        let (count, inbox_len) = (INBOXES.min(receiving.size / 2).max(1), facts.packets.longest());
        let mut ofi = Ofi {
            objects,
            api,
            facts,
            descriptor: fd,
            memory_mode: domain.mr_mode,
            can_read_and_write: info.caps & FI_RMA != 0,
            longest_injected: sending.inject_size,
            last_key: 0,
            inbox_len,
            inboxes: vec![0; count * inbox_len],
            contexts: Vec::new(),
            spare: Vec::new(),
            unposted: Vec::new(),
            lasting: Vec::new(),
        };
        let start = ofi.inboxes.as_mut_ptr();
        let region = ofi.register_if_needed(Span::host(start, count * inbox_len), FI_RECV)?;
        ofi.keep(region);
        for index in 0..count {
            let context = ofi.context(0, start.wrapping_add(index * inbox_len), region);
            ofi.unposted.push(context);
        }
        ofi.post_inboxes()?;
        Ok(ofi)
    }

    fn context(&mut self, token: usize, inbox: *mut u8, region: *mut fid_mr) -> *mut Context {
        // SAFETY: a context holds only numbers and pointers, and the provider has given back those that are spare.
        unsafe {
            let context = self.spare.pop().unwrap_or_else(|| *self.contexts.push_mut(Box::into_raw(Box::new(blank()))));
            ((*context).token, (*context).inbox, (*context).region) = (token, inbox, region);
            context
        }
    }

    /// Ends the use of a context that is no inbox's, and returns its token.
    unsafe fn retire(&mut self, context: *mut Context) -> usize {
        self.spare.push(context);
        // SAFETY: the operation has ended, and the region was its own.
        unsafe {
            close((*context).region);
            (*context).token
        }
    }

    /// Notes a registration, if there is one, that lasts until it is concealed or the endpoint is closed.
    fn keep(&mut self, region: *mut fid_mr) -> Region {
        self.lasting.extend(Some(region).filter(|region| !region.is_null()));
        Region(region.expose_provenance())
    }

    /// Providers that find this costly keep a cache, and watch for memory that is unmapped.
    fn register(&mut self, memory: Span, access: u64) -> io::Result<*mut fid_mr> {
        self.last_key += 1;
        let (Objects { domain, endpoint, .. }, mut region) = (&self.objects, null_mut::<fid_mr>());
        // SAFETY: the attributes have the declared layout, and the objects are open.
        unsafe {
            let mr_iov = &libc::iovec { iov_base: memory.start.cast(), iov_len: memory.len };
            let mut attributes = fi_mr_attr { mr_iov, iov_count: 1, access, requested_key: self.last_key, ..blank() };
            if let Some(device) = memory.device {
                (attributes.iface, attributes.device) = (FI_HMEM_CUDA, device.into());
            }
            let mut status = ((*(**domain).mr).regattr)(domain.cast(), &attributes, 0, &mut region);
            if status == 0 && self.memory_mode & FI_MR_ENDPOINT != 0 {
                let ops = &*(*region).fid.ops;
                status = (ops.bind)(region.cast(), endpoint.cast(), 0);
                status = if status == 0 { (ops.control)(region.cast(), FI_ENABLE, null_mut()) } else { status };
                if status != 0 {
                    close(region);
                }
            }
            match status {
                0 => Ok(region),
                _ => Err(with_lock_limit(self.api.error(&format!("registering {} bytes", memory.len), -status))),
            }
        }
    }

    fn register_if_needed(&mut self, memory: Span, access: u64) -> io::Result<*mut fid_mr> {
        let is_needed = self.memory_mode & FI_MR_LOCAL != 0 || memory.device.is_some();
        if is_needed { self.register(memory, access) } else { Ok(null_mut()) }
    }

    fn posted(&self, call: &str, status: isize, success: Posted) -> io::Result<Posted> {
        match -status as c_int {
            0 => Ok(success),
            FI_EAGAIN => Ok(Posted::Refused),
            _ => self.api.check(call, status as c_int).map(|()| success),
        }
    }

    fn post_inboxes(&mut self) -> io::Result<()> {
        while let Some(&context) = self.unposted.last() {
            let endpoint = self.objects.endpoint;
            // SAFETY: the inbox and its context are the provider's until it reports them.
            let status = unsafe {
                let (inbox, descriptor) = ((*context).inbox, descriptor_of((*context).region));
                ((*(*endpoint).msg).recv)(endpoint, inbox, self.inbox_len, descriptor, FI_ADDR_UNSPEC, context.cast())
            };
            if self.posted("fi_recv", status, Posted::Begun)? == Posted::Refused {
                break;
            }
            self.unposted.pop();
        }
        Ok(())
    }

    #[cold]
    fn take_error(&mut self, report: &mut dyn FnMut(Event<'_>)) {
        let queue = self.objects.queue;
        // SAFETY: the entry has the declared layout. Its context is one of ours, unless it is an injected packet's.
        unsafe {
            let mut entry: fi_cq_err_entry = blank();
            if ((*(*queue).ops).readerr)(queue, &mut entry, 0) <= 0 {
                return;
            }
            let mut error = self.api.error("a transfer", entry.err.abs());
            if self.facts.is_hardware && entry.prov_errno != 0 {
                let mut room = [0; 256];
                let detail =
                    ((*(*queue).ops).strerror)(queue, entry.prov_errno, entry.err_data, room.as_mut_ptr(), 255);
                error = io::Error::other(format!("{error} ({})", string(detail)));
            }
            let context = entry.op_context.cast::<Context>();
            if !self.contexts.contains(&context) {
                report(Event::Fault(error));
            } else if (*context).inbox.is_null() {
                report(Event::Over(self.retire(context), Err(error)));
            } else {
                self.unposted.push(context);
                // No rank sends a packet that does not fit, and one that leaves cancels only what nobody waits for.
                if ![FI_ETRUNC, FI_ECANCELED].contains(&entry.err.abs()) {
                    report(Event::Fault(error));
                }
            }
        }
    }
}

/// # Safety
/// The region is null or open.
unsafe fn descriptor_of(region: *mut fid_mr) -> *mut c_void {
    // SAFETY: the caller vouches for it.
    unsafe { region.as_ref() }.map_or(null_mut(), |region| region.mem_desc)
}

impl Endpoint for Ofi {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn connect(&mut self, name: &[u8]) -> io::Result<Address> {
        let (table, mut address) = (self.objects.addresses, 0);
        // SAFETY: an endpoint of the same provider gave the name.
        match unsafe { ((*(*table).ops).insert)(table, name.as_ptr().cast(), 1, &mut address, 0, null_mut()) } {
            1 => Ok(Address(address)),
            status => Err(self.api.error("fi_av_insert", if status < 0 { -status } else { libc::EADDRNOTAVAIL })),
        }
    }

    fn register_packet(&mut self, memory: Span) -> io::Result<Option<Region>> {
        let region = self.register_if_needed(memory, FI_SEND)?;
        Ok((!region.is_null()).then(|| self.keep(region)))
    }

    fn expose(&mut self, memory: Span) -> io::Result<(Region, Vec<u8>)> {
        if !self.can_read_and_write {
            return Err(ErrorKind::Unsupported.into());
        }
        let region = self.register(memory, FI_REMOTE_READ | FI_REMOTE_WRITE)?;
        // SAFETY: it was just opened.
        let (key, region) = (unsafe { (*region).key }, self.keep(region));
        if key == FI_KEY_NOTAVAIL {
            self.conceal(region);
            return Err(ErrorKind::Unsupported.into());
        }
        Ok((region, key.to_le_bytes().into()))
    }

    fn conceal(&mut self, region: Region) {
        if let Some(position) = self.lasting.iter().rposition(|it| it.addr() == region.0) {
            // SAFETY: `expose` opened it.
            unsafe { close(self.lasting.swap_remove(position)) };
        }
    }

    fn import(&mut self, _: Address, key: &[u8], base: u64) -> io::Result<Remote> {
        let key = u64::from_le_bytes(*key.first_chunk().ok_or(ErrorKind::InvalidData)?);
        Ok(Remote { address: if self.memory_mode & FI_MR_VIRT_ADDR == 0 { 0 } else { base }, key })
    }

    fn forget(&mut self, _: Remote) {}

    unsafe fn post(&mut self, Address(peer): Address, work: &Work, token: usize) -> io::Result<Posted> {
        let (endpoint, Span { start, len, .. }) = (self.objects.endpoint, work.memory);
        // SAFETY: the caller vouches for the memory, and the context is the provider's until it reports it.
        unsafe {
            let own_region = match work.verb {
                Verb::Send { must_leave: false, .. } if len <= self.longest_injected => {
                    let status = ((*(*endpoint).msg).inject)(endpoint, start, len, peer);
                    return self.posted("fi_inject", status, Posted::Over);
                }
                Verb::Send { .. } => null_mut(),
                Verb::Give(_) => self.register_if_needed(work.memory, FI_SEND)?,
                Verb::Take(_) => self.register_if_needed(work.memory, FI_RECV)?,
                Verb::Access(Access::Write(_)) => self.register_if_needed(work.memory, FI_WRITE)?,
                Verb::Access(Access::Read(_)) => self.register_if_needed(work.memory, FI_READ)?,
            };
            let (context, mut desc) = (self.context(token, null_mut(), own_region).cast(), descriptor_of(own_region));
            let fid_ep { msg, tagged, rma, .. } = *endpoint;
            let (call, status) = match work.verb {
                Verb::Send { region, .. } => {
                    let desc = descriptor_of(region.map_or(null_mut(), |it| with_exposed_provenance_mut(it.0)));
                    ("fi_send", ((*msg).send)(endpoint, start, len, desc, peer, context))
                }
                Verb::Give(tag) => ("fi_tsend", ((*tagged).send)(endpoint, start, len, desc, peer, tag, context)),
                Verb::Take(tag) => {
                    ("fi_trecv", ((*tagged).recv)(endpoint, start, len, desc, FI_ADDR_UNSPEC, tag, 0, context))
                }
                Verb::Access(Access::Read(Remote { address, key })) => {
                    ("fi_read", ((*rma).read)(endpoint, start, len, desc, peer, address, key, context))
                }
                Verb::Access(Access::Write(Remote { address, key })) => {
                    let message = fi_msg_rma {
                        msg_iov: &libc::iovec { iov_base: start.cast(), iov_len: len },
                        desc: &mut desc,
                        iov_count: 1,
                        addr: peer,
                        rma_iov: &fi_rma_iov { addr: address, len, key },
                        rma_iov_count: 1,
                        context,
                        data: 0,
                    };
                    ("fi_writemsg", ((*rma).writemsg)(endpoint, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE))
                }
            };
            if status != 0 {
                self.retire(context.cast());
            }
            self.posted(call, status, Posted::Begun)
        }
    }

    fn poll(&mut self, report: &mut dyn FnMut(Event<'_>)) {
        // Here and not after the last poll's packets, so that an answer to them has left first.
        if let Err(error) = self.post_inboxes() {
            self.unposted.clear();
            report(Event::Fault(error));
        }
        let (queue, mut entries) = (self.objects.queue, [const { MaybeUninit::uninit() }; ENTRIES_PER_POLL]);
        // SAFETY: the queue was opened for entries of this format.
        let count = unsafe { ((*(*queue).ops).read)(queue, entries.as_mut_ptr().cast(), ENTRIES_PER_POLL) };
        match -count as c_int {
            FI_EAGAIN => return,
            FI_EAVAIL => return self.take_error(report),
            code @ 1.. => return report(Event::Fault(self.api.error("fi_cq_read", code))),
            _ => {}
        }
        for entry in &entries[..count as usize] {
            // SAFETY: the provider has written the entry, and has given back its context and what it received.
            unsafe {
                let fi_cq_msg_entry { op_context, len, .. } = entry.assume_init_read();
                let context = op_context.cast::<Context>();
                if (*context).inbox.is_null() {
                    report(Event::Over(self.retire(context), Ok(())));
                } else {
                    report(Event::Packet(std::slice::from_raw_parts((*context).inbox, len.min(self.inbox_len))));
                    self.unposted.push(context);
                }
            }
        }
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        // SAFETY: it is open as long as the queue is.
        self.descriptor.map(|descriptor| unsafe { BorrowedFd::borrow_raw(descriptor) })
    }

    fn arm(&mut self) -> bool {
        let (fabric, mut queue) = (self.objects.fabric, self.objects.queue.cast());
        // SAFETY: the queue was opened with a descriptor to wait on.
        self.descriptor.is_some()
            && self.post_inboxes().is_ok()
            && unsafe { ((*(*fabric).ops).trywait)(fabric, &mut queue, 1) } == 0
    }
}
