//! An endpoint on a worker of UCX. Packets are active messages, and UCX queues whatever it has no room for.

mod open;
pub(super) mod sys;

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::ptr::{NonNull, null, null_mut, with_exposed_provenance_mut};

pub use open::open;
use sys::*;

use super::endpoint::{Address, Endpoint, Event, Facts, Posted, Verb, Work};
use super::foreign::blank;
use crate::{Access, Region, Remote, Span};

/// The number of the one kind of active message.
const PACKETS: u32 = 0;

type Report = dyn FnMut(Event<'_>);

/// Where callbacks leave their news. Any call of UCX may run them, even for the operation that it starts.
#[derive(Default)]
struct Mailbox {
    /// Set during a poll.
    report: Cell<Option<NonNull<Report>>>,
    untimely_packets: RefCell<Vec<Vec<u8>>>,
    ended: RefCell<Vec<(Outcome, Status, usize)>>,
}

/// What the callback of one request gets, and frees.
struct Label {
    mailbox: &'static Mailbox,
    token: usize,
}

unsafe extern "C" fn on_packet(
    mailbox: *mut c_void,
    _header: *const u8,
    _header_len: usize,
    data: *const u8,
    len: usize,
    details: *const ucp_am_recv_param,
) -> Status {
    // SAFETY: the handler was set with a mailbox, whose `report` is valid while it is set. The data is UCX's to lend.
    unsafe {
        // No rank sends packets by rendezvous, in which `data` is no data.
        if len > 0 && (*details).recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV == 0 {
            let (mailbox, packet) = (&*mailbox.cast::<Mailbox>(), std::slice::from_raw_parts(data, len));
            match mailbox.report.get() {
                Some(mut report) => report.as_mut()(Event::Packet(packet)),
                None => mailbox.untimely_packets.borrow_mut().push(packet.into()),
            }
        }
    }
    UCS_OK
}

unsafe extern "C" fn on_sent(request: Outcome, status: Status, label: *mut c_void) {
    // SAFETY: `Ucx::request` gave it a boxed label, and this is called once.
    let Label { mailbox, token } = *unsafe { Box::from_raw(label.cast::<Label>()) };
    mailbox.ended.borrow_mut().push((request, status, token));
}

unsafe extern "C" fn on_received(request: Outcome, status: Status, _info: *const c_void, label: *mut c_void) {
    // SAFETY: as there.
    unsafe { on_sent(request, status, label) }
}

pub struct Ucx {
    api: Functions,
    facts: Facts,
    context: Handle,
    worker: Handle,
    descriptor: RawFd,
    mailbox: &'static Mailbox,
    /// A label that no request has taken, or null.
    spare: *mut Label,
}

// SAFETY: a serialized worker may be used by any thread, one at a time, and runs callbacks only in its calls.
unsafe impl Send for Ucx {}

impl Drop for Ucx {
    fn drop(&mut self) {
        // SAFETY: each is null or open. The worker takes its endpoints with it.
        unsafe {
            if !self.worker.is_null() {
                (self.api.ucp_worker_destroy)(self.worker);
            }
            if !self.context.is_null() {
                (self.api.ucp_cleanup)(self.context);
            }
        }
    }
}

fn handle(number: u64) -> Handle {
    with_exposed_provenance_mut(number as usize)
}

fn failure(outcome: Outcome) -> Option<Status> {
    (isize::from(UCS_ERR_LAST)..0).contains(&(outcome as isize)).then_some(outcome as isize as Status)
}

/// Has the kernel OR zero into the word that `memory` starts in, atomically, which fails only on a read-only page.
fn is_read_only(memory: Span) -> bool {
    let word = memory.start.addr() & !3;
    let (wake, change) = (libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG, libc::FUTEX_OP_OR << 28);
    // SAFETY: the kernel checks the address, and the word keeps its value. A waiter on it may wake in vain.
    memory.len > 0 && unsafe { libc::syscall(libc::SYS_futex, word, wake, 0usize, 0usize, word, change) } < 0
}

impl Ucx {
    /// Lets `start` begin an operation whose end is reported with `token`.
    #[inline(always)]
    fn request(
        &mut self,
        work: &Work,
        token: usize,
        start: impl FnOnce(&Functions, &ucp_request_param) -> Outcome,
    ) -> io::Result<Posted> {
        if self.spare.is_null() {
            self.spare = Box::into_raw(Box::new(Label { mailbox: self.mailbox, token }));
        }
        // SAFETY: no request has the label, and the parameters are numbers and pointers.
        let mut parameters = unsafe {
            (*self.spare).token = token;
            ucp_request_param { user_data: self.spare.cast(), cb: on_sent as _, ..blank() }
        };
        parameters.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
        match work.verb {
            Verb::Take(_) => parameters.cb = on_received as _,
            Verb::Send { .. } => {
                parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
                (parameters.flags, parameters.memory_type) = (UCP_AM_SEND_FLAG_EAGER, UCS_MEMORY_TYPE_HOST);
            }
            _ => {}
        }
        let outcome = start(&self.api, &parameters);
        if outcome.is_null() {
            return Ok(Posted::Over);
        }
        failure(outcome).map_or(Ok(()), |status| self.api.check("starting a transfer", status))?;
        self.spare = null_mut();
        Ok(Posted::Begun)
    }
}

impl Endpoint for Ucx {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn connect(&mut self, name: &[u8]) -> io::Result<Address> {
        let mut endpoint = null_mut();
        // SAFETY: another worker gave the name.
        let status = unsafe {
            let field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
            let parameters = ucp_ep_params { field_mask, address: name.as_ptr(), ..blank() };
            (self.api.ucp_ep_create)(self.worker, &parameters, &mut endpoint)
        };
        self.api.check("ucp_ep_create", status).map(|()| Address(endpoint.expose_provenance() as u64))
    }

    fn register_packet(&mut self, _: Span) -> io::Result<Option<Region>> {
        Ok(None)
    }

    fn expose(&mut self, memory: Span) -> io::Result<(Region, Vec<u8>)> {
        let (api, mut region, mut packed, mut len) = (&self.api, null_mut(), null_mut(), 0);
        // SAFETY: the parameters have the declared layout, and the packed key is ours until it is released.
        unsafe {
            let field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH;
            let parameters = ucp_mem_map_params { field_mask, address: memory.start, length: memory.len, ..blank() };
            api.check("ucp_mem_map", (api.ucp_mem_map)(self.context, &parameters, &mut region))?;
            api.check("ucp_rkey_pack", (api.ucp_rkey_pack)(self.context, region, &mut packed, &mut len))
                .inspect_err(|_| _ = (api.ucp_mem_unmap)(self.context, region))?;
            let key = std::slice::from_raw_parts(packed, len).into();
            (api.ucp_rkey_buffer_release)(packed);
            Ok((Region(region.expose_provenance()), key))
        }
    }

    fn conceal(&mut self, region: Region) {
        // SAFETY: `expose` mapped it.
        unsafe { (self.api.ucp_mem_unmap)(self.context, handle(region.0 as u64)) };
    }

    fn import(&mut self, owner: Address, key: &[u8], base: u64) -> io::Result<Remote> {
        let mut unpacked = null_mut();
        // SAFETY: that endpoint's worker packed the key.
        let status = unsafe { (self.api.ucp_ep_rkey_unpack)(handle(owner.0), key.as_ptr(), &mut unpacked) };
        self.api.check("ucp_ep_rkey_unpack", status)?;
        Ok(Remote { address: base, key: unpacked.expose_provenance() as u64 })
    }

    fn forget(&mut self, import: Remote) {
        // SAFETY: `import` unpacked it.
        unsafe { (self.api.ucp_rkey_destroy)(handle(import.key)) }
    }

    unsafe fn post(&mut self, peer: Address, work: &Work, token: usize) -> io::Result<Posted> {
        // UCX tells of a refused registration too late to try again, so the memory is tested first.
        if self.facts.is_hardware && work.only_reads_host() && is_read_only(work.memory) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let (peer, worker, Span { start, len, .. }) = (handle(peer.0), self.worker, work.memory);
        // SAFETY: the caller vouches for the memory, and the handles are open.
        self.request(work, token, |api, parameters| unsafe {
            match work.verb {
                Verb::Send { .. } => (api.ucp_am_send_nbx)(peer, PACKETS, null(), 0, start, len, parameters),
                Verb::Give(tag) => (api.ucp_tag_send_nbx)(peer, start, len, tag, parameters),
                Verb::Take(tag) => (api.ucp_tag_recv_nbx)(worker, start, len, tag, u64::MAX, parameters),
                Verb::Access(Access::Read(from)) => {
                    (api.ucp_get_nbx)(peer, start, len, from.address, handle(from.key), parameters)
                }
                Verb::Access(Access::Write(to)) => {
                    // A put ends when its buffer is free. The flush that follows ends when the data has arrived.
                    let put = (api.ucp_put_nbx)(peer, start, len, to.address, handle(to.key), &blank());
                    if failure(put).is_some() {
                        return put;
                    } else if !put.is_null() {
                        (api.ucp_request_free)(put);
                    }
                    (api.ucp_ep_flush_nbx)(peer, parameters)
                }
            }
        })
    }

    fn poll(&mut self, report: &mut dyn FnMut(Event<'_>)) {
        let mailbox = self.mailbox;
        if !mailbox.untimely_packets.borrow().is_empty() {
            mailbox.untimely_packets.take().iter().for_each(|packet| report(Event::Packet(packet)));
        }
        // SAFETY: the pointer is used only during this call, which `report` outlives.
        unsafe {
            let lent = std::mem::transmute::<&mut dyn FnMut(Event<'_>), NonNull<Report>>(&mut *report);
            mailbox.report.set(Some(lent));
            (self.api.ucp_worker_progress)(self.worker);
            mailbox.report.set(None);
        }
        for (request, status, token) in mailbox.ended.borrow_mut().drain(..) {
            // SAFETY: it has ended, and the call that started it has returned. Freeing it runs no callback.
            unsafe { (self.api.ucp_request_free)(request) };
            report(Event::Over(token, self.api.check("a transfer", status)));
        }
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        // SAFETY: it is open as long as the worker is.
        Some(unsafe { BorrowedFd::borrow_raw(self.descriptor) })
    }

    fn arm(&mut self) -> bool {
        // SAFETY: the worker is open.
        let is_armed = unsafe { (self.api.ucp_worker_arm)(self.worker) } == UCS_OK;
        is_armed && self.mailbox.ended.borrow().is_empty() && self.mailbox.untimely_packets.borrow().is_empty()
    }
}
