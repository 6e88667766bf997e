//! A CUDA context of the program's, and what Volley keeps in it.

use std::collections::BTreeMap;
use std::ffi::c_uint;
use std::marker::PhantomData;
use std::sync::Mutex;

use crate::detour::Detours;
use crate::driver::{
    CAPTURE_MODE_RELAXED, Driver, EVENT_DISABLE_TIMING, Handle, LEGACY_STREAM, NOT_READY, SUCCESS, call,
};
use crate::ipc::Sharing;
use crate::launch::Programs;
use crate::lock;
use crate::pool::Pool;

/// Never freed, so that buffers need not count references to it.
pub struct Gpu {
    pub(crate) driver: &'static Driver,
    pub(crate) ordinal: i32,
    context: Handle,
    /// A context that has been reset keeps its handle, but not this.
    serial: u64,
    /// All of Volley's work goes here. It follows what the program has put in the default stream, as it must: a
    /// `cudaMemcpy` or `cudaMemset` may return before its data is in place.
    pub(crate) stream: Handle,
    pub(crate) detours: Detours,
    pub(crate) pool: Pool,
    pub(crate) sharing: Sharing,
    pub(crate) programs: Programs,
}

impl std::fmt::Debug for Gpu {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "GPU {}", self.ordinal)
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

static ALL: Mutex<Vec<&Gpu>> = Mutex::new(Vec::new());

/// `None` if the context is gone.
fn serial_of(driver: &Driver, context: Handle) -> Option<u64> {
    let mut serial = 0;
    // SAFETY: the driver checks the handle.
    driver.cuCtxGetId.is_none_or(|get| unsafe { get(context, &raw mut serial) } == SUCCESS).then_some(serial)
}

/// Memory from a pool or from `cuMemMap` has no context. The runtime uses the device's primary one for it.
fn primary_context(driver: &Driver, ordinal: i32) -> Handle {
    static RETAINED: Mutex<BTreeMap<i32, Handle>> = Mutex::new(BTreeMap::new());
    let mut retained = lock(&RETAINED);
    if let Some(&context) = retained.get(&ordinal).filter(|&&context| serial_of(driver, context).is_some()) {
        return context;
    }
    let (mut device, mut context) = (0, Handle::default());
    // SAFETY: the results go to locals.
    unsafe {
        call!(driver, cuDeviceGet(&raw mut device, ordinal));
        call!(driver, cuDevicePrimaryCtxRetain(&raw mut context, device));
    }
    retained.insert(ordinal, context);
    context
}

impl Gpu {
    pub(crate) fn of_context(driver: &'static Driver, context: Handle, ordinal: i32) -> &'static Gpu {
        let context = if context == Handle::default() { primary_context(driver, ordinal) } else { context };
        let serial = serial_of(driver, context).unwrap_or(0);
        let mut all = lock(&ALL);
        if let Some(gpu) = all.iter().rfind(|gpu| (gpu.context, gpu.serial) == (context, serial)) {
            return gpu;
        }
        let (stream, detours, pool, sharing, programs) = Default::default();
        let mut gpu = Gpu { driver, ordinal, context, serial, stream, detours, pool, sharing, programs };
        let _current = gpu.enter();
        // SAFETY: the result goes to a field, and the context is current.
        unsafe { call!(driver, cuStreamCreate(&raw mut gpu.stream, 0)) };
        let gpu = &*Box::leak(Box::new(gpu));
        all.push(gpu);
        gpu
    }

    pub(crate) fn all() -> Vec<&'static Gpu> {
        lock(&ALL).clone()
    }

    /// Makes the context this thread's for a while, whichever it had before.
    pub(crate) fn enter(&self) -> Current {
        // SAFETY: the driver checks the handle.
        unsafe { call!(self.driver, cuCtxPushCurrent_v2(self.context)) };
        Current::begin(self.driver)
    }

    /// For cleaning up: `None` if the program has destroyed or reset the context, and all that was in it.
    pub(crate) fn try_enter(&self) -> Option<Current> {
        serial_of(self.driver, self.context).filter(|&serial| serial == self.serial)?;
        // SAFETY: the driver checks the handle.
        (unsafe { (self.driver.cuCtxPushCurrent_v2)(self.context) } == SUCCESS).then(|| Current::begin(self.driver))
    }

    /// Waits for all that has been put in the stream.
    pub(crate) fn finish(&self, _: &Current) {
        // SAFETY: the stream is this context's.
        unsafe { call!(self.driver, cuStreamSynchronize(self.stream)) };
    }

    /// Waits for the program's default stream, before something that is not in our stream uses its memory.
    pub(crate) fn settle(&'static self, current: &Current) {
        // SAFETY: this only asks.
        if unsafe { (self.driver.cuStreamQuery)(LEGACY_STREAM) } != SUCCESS {
            self.mark(current).wait();
        }
    }

    pub(crate) fn mark(&'static self, _: &Current) -> Mark {
        let mut event = Handle::default();
        // SAFETY: the event and the stream are this context's.
        unsafe {
            call!(self.driver, cuEventCreate(&raw mut event, EVENT_DISABLE_TIMING));
            call!(self.driver, cuEventRecord(event, self.stream));
        }
        Mark { gpu: self, event }
    }
}

/// Shows that a context is this thread's.
pub(crate) struct Current {
    driver: &'static Driver,
    former_capture_mode: c_uint,
    thread: PhantomData<*const ()>,
}

impl Current {
    /// While any thread captures a graph, the driver refuses to wait, allocate or free, and spoils the graph, unless the
    /// caller has relaxed that rule. Volley's threads work at any time, and never in a stream that is being captured.
    fn begin(driver: &'static Driver) -> Self {
        let mut mode = CAPTURE_MODE_RELAXED;
        // SAFETY: the result goes to a local.
        unsafe { (driver.cuThreadExchangeStreamCaptureMode)(&raw mut mode) };
        Current { driver, former_capture_mode: mode, thread: PhantomData }
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: this thread has pushed the context, and had that mode.
        unsafe {
            (self.driver.cuThreadExchangeStreamCaptureMode)(&raw mut self.former_capture_mode);
            (self.driver.cuCtxPopCurrent_v2)(&mut Handle::default());
        }
    }
}

/// The end of the work that had been started when it was made.
#[derive(Debug)]
pub struct Mark {
    gpu: &'static Gpu,
    event: Handle,
}

impl Mark {
    pub fn is_reached(&self) -> bool {
        let _current = self.gpu.enter();
        // SAFETY: the event is alive.
        let code = unsafe { (self.gpu.driver.cuEventQuery)(self.event) };
        code != NOT_READY && {
            self.gpu.driver.check("cuEventQuery", code);
            true
        }
    }

    pub fn wait(&self) {
        let _current = self.gpu.enter();
        // SAFETY: the event is alive.
        unsafe { call!(self.gpu.driver, cuEventSynchronize(self.event)) };
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        if let Some(_current) = self.gpu.try_enter() {
            // SAFETY: nothing else has the event.
            unsafe { (self.gpu.driver.cuEventDestroy_v2)(self.event) };
        }
    }
}
