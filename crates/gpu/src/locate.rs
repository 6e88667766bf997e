//! Finds out whose memory a buffer is. Nothing is remembered, since the program may free an address and reuse it.

use std::ops::Range;
use std::sync::Arc;

use volley_datatype::{Buffer, Device};

use crate::driver::{Attribute, Driver, Handle, MEMORY_TYPE_DEVICE, SUCCESS};
use crate::resident::Resident;
use crate::{Gpu, is_possible, loader};

/// The host and a device never share so many aligned bytes.
const PAGE: usize = 4096;

/// Device memory or managed memory.
#[derive(Clone, Debug)]
pub(crate) struct Allocation {
    pub gpu: &'static Gpu,
    pub range: Range<usize>,
    /// No other allocation of the process has had it.
    pub id: u64,
    pub is_managed: bool,
    pub is_shareable: bool,
}

impl Allocation {
    /// Before `cuInit`, the driver's answer is an error, and there is no such memory.
    pub fn at(driver: &'static Driver, address: usize) -> Option<Self> {
        use Attribute::*;
        const ASKED: [Attribute; 8] =
            [MemoryType, Context, DeviceOrdinal, RangeStart, RangeSize, BufferId, IsManaged, IsIpcCapable];
        // Each answer fills the low bytes of a word.
        const { assert!(cfg!(target_endian = "little")) };
        let mut answers = [0; ASKED.len()];
        let places = answers.each_mut().map(std::ptr::from_mut);
        // SAFETY: there is a word for each attribute.
        let code =
            unsafe { (driver.cuPointerGetAttributes)(ASKED.len() as _, ASKED.as_ptr(), places.as_ptr(), address) };
        let [kind, context, ordinal, start, size, id, is_managed, is_shareable] = answers;
        (code == SUCCESS && kind == MEMORY_TYPE_DEVICE).then(|| Allocation {
            gpu: Gpu::of_context(driver, Handle(context as usize), ordinal as i32),
            range: start as usize..(start + size) as usize,
            id,
            is_managed: is_managed != 0,
            is_shareable: is_shareable != 0 && is_managed == 0,
        })
    }

    pub fn holds(&self, bytes: &Range<usize>) -> bool {
        self.range.start <= bytes.start && bytes.end <= self.range.end
    }
}

/// Whether the processor must keep away from an address.
#[inline(always)]
pub fn is_on_device(address: *const u8) -> bool {
    #[cold]
    fn ask(address: usize) -> bool {
        loader::driver().is_some_and(|driver| Allocation::at(driver, address).is_some())
    }
    is_possible() && ask(address.addr())
}

/// Gives its device to a buffer that has been made of a program's address.
#[inline(always)]
pub fn locate(buffer: Buffer) -> Buffer {
    // Only `MPI_BOTTOM` may portably join separate objects.
    if is_possible() { ask(buffer.placement().0.is_null(), buffer) } else { buffer }
}

/// As [`locate`], for a buffer that may have runs on a device even though it starts on the host.
pub fn locate_runs(buffer: Buffer) -> Buffer {
    ask(true, buffer)
}

#[cold]
fn ask(may_be_mixed: bool, buffer: Buffer) -> Buffer {
    let driver = loader::driver().filter(|_| !buffer.is_empty());
    match driver.and_then(|driver| device_of(driver, &buffer, may_be_mixed)) {
        Some(device) => buffer.on_device(device),
        None => buffer,
    }
}

/// From a buffer's lowest address to just past its highest.
pub(crate) fn reach_of(buffer: &Buffer) -> Range<usize> {
    let (base, layout) = buffer.placement();
    let span = layout.map(|layout| layout.span(buffer.len() / layout.size()).expect("the buffer has been made"));
    let span = span.unwrap_or(0..buffer.len() as isize);
    base.addr().wrapping_add_signed(span.start)..base.addr().wrapping_add_signed(span.end)
}

fn device_of(driver: &'static Driver, buffer: &Buffer, may_be_mixed: bool) -> Option<Arc<dyn Device>> {
    let (bytes, has_gaps) = (reach_of(buffer), buffer.placement().1.is_some());
    match Allocation::at(driver, bytes.start) {
        Some(first) if !has_gaps || first.holds(&bytes) => return Some(Resident::device(first)),
        None if !has_gaps || !may_be_mixed => return None,
        _ => {}
    }
    let (mut first, mut is_mixed, mut has_host) = (None::<Allocation>, false, false);
    let mut survey = Survey::new(driver);
    buffer.for_each_run(0, buffer.len(), |run, _| match survey.find(run.addr()) {
        Some(found) => is_mixed |= first.get_or_insert_with(|| found.clone()).gpu != found.gpu,
        None => has_host = true,
    });
    let first = first?;
    Some(if is_mixed || has_host { Arc::new(Mixed(driver)) } else { Resident::device(first) })
}

/// Asks about many addresses, of which neighbours often share an answer.
struct Survey {
    driver: &'static Driver,
    known: Range<usize>,
    answer: Option<Allocation>,
}

impl Survey {
    fn new(driver: &'static Driver) -> Self {
        Survey { driver, known: 0..0, answer: None }
    }

    fn find(&mut self, address: usize) -> Option<&Allocation> {
        if !self.known.contains(&address) {
            self.answer = Allocation::at(self.driver, address);
            let page = address - address % PAGE;
            self.known = self.answer.as_ref().map_or(page..page + PAGE, |found| found.range.clone());
        }
        self.answer.as_ref()
    }
}

/// The "device" of a buffer with runs in several kinds of memory. They are copied one by one.
struct Mixed(&'static Driver);

impl std::fmt::Debug for Mixed {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("mixed memory")
    }
}

impl Mixed {
    /// Calls `visit` with each run, and its place among the `len` bytes.
    fn for_each_run(&self, buffer: &Buffer, offset: usize, len: usize, mut visit: impl FnMut(Buffer, Range<usize>)) {
        let (mut survey, mut done) = (Survey::new(self.0), 0);
        buffer.for_each_run(offset, len, |address, len| {
            // SAFETY: the run is a part of the buffer.
            let run = unsafe { Buffer::contiguous(address, len) };
            let found = survey.find(address.addr()).map(|found| run.on_device(Resident::device(found.clone())));
            visit(found.unwrap_or(run), done..done + len);
            done += len;
        });
    }
}

impl Device for Mixed {
    fn read(&self, buffer: &Buffer, offset: usize, out: &mut [u8]) {
        self.for_each_run(buffer, offset, out.len(), |run, place| run.pack(0, &mut out[place]));
    }

    fn write(&self, buffer: &Buffer, offset: usize, data: &[u8]) {
        self.for_each_run(buffer, offset, data.len(), |run, place| run.unpack(0, &data[place]));
    }
}
