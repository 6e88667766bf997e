//! Moves data between a GPU and ordinary memory through two trays of pinned memory. While the processor copies to or
//! from one, the GPU fills or empties the other.

use std::ops::Range;
use std::sync::Mutex;

use volley_datatype::{Buffer, Device};

use crate::driver::fail;
use crate::pool::{Block, Memory};
use crate::{Gpu, Mark, lock};

/// The bus takes about as long for this as the driver takes to start and end a copy.
const TRAY: usize = 512 << 10;

#[derive(Debug, Default)]
enum State {
    #[default]
    Idle,
    /// The processor has put bytes on it that the GPU has not been told of.
    Filling,
    /// The GPU is at it. The last copy needs no mark, since waiting for the whole stream is quicker.
    Moving(Option<Mark>),
}

#[derive(Debug, Default)]
struct Tray {
    /// Taken on first use.
    memory: Option<Block>,
    /// Which of the buffer's bytes it stands for.
    bytes: Range<usize>,
    state: State,
}

impl Tray {
    fn room(&mut self, gpu: &'static Gpu) -> Buffer {
        let take = || gpu.take_block(Memory::Pinned, TRAY);
        let give_up = || fail("the driver gave no pinned memory", "free some of the machine's memory");
        let address = self.memory.get_or_insert_with(|| take().unwrap_or_else(give_up)).address();
        // SAFETY: the block has this size, and is kept until the tray is idle.
        unsafe { Buffer::contiguous(std::ptr::with_exposed_provenance_mut(address), TRAY) }
    }

    fn wait(&mut self, gpu: &Gpu) {
        match std::mem::take(&mut self.state) {
            State::Moving(Some(mark)) => mark.wait(),
            State::Moving(None) => gpu.finish(&gpu.enter()),
            _ => {}
        }
    }
}

/// It either reads or writes the bytes of a buffer before `end`. Any order works, and ascending order is quick.
#[derive(Debug)]
pub(crate) struct Conveyor {
    gpu: &'static Gpu,
    buffer: Buffer,
    end: usize,
    /// The processor works on the first.
    trays: [Tray; 2],
}

impl Conveyor {
    pub fn new(gpu: &'static Gpu, buffer: Buffer, end: usize) -> Self {
        Conveyor { gpu, buffer, end, trays: Default::default() }
    }

    pub fn read(&mut self, mut offset: usize, mut out: &mut [u8]) {
        assert!(offset + out.len() <= self.end);
        while !out.is_empty() {
            if !self.trays[0].bytes.contains(&offset) {
                self.trays.swap(0, 1);
                if !self.trays[0].bytes.contains(&offset) {
                    self.fetch(0, offset);
                }
                self.fetch(1, self.trays[0].bytes.end);
            }
            let tray = &mut self.trays[0];
            tray.wait(self.gpu);
            let part = out.split_off_mut(..out.len().min(tray.bytes.end - offset)).expect("it is no longer");
            tray.room(self.gpu).pack(offset - tray.bytes.start, part);
            offset += part.len();
        }
    }

    fn fetch(&mut self, tray: usize, start: usize) {
        if start < self.end {
            let (tray, current) = (&mut self.trays[tray], self.gpu.enter());
            tray.bytes = start..self.end.min(start + TRAY);
            self.gpu.enqueue_copy(&current, (&tray.room(self.gpu), 0), (&self.buffer, start), tray.bytes.len());
            tray.state = State::Moving((tray.bytes.end < self.end).then(|| self.gpu.mark(&current)));
        }
    }

    pub fn write(&mut self, mut offset: usize, mut data: &[u8]) {
        while !data.is_empty() {
            if self.trays[0].bytes.end != offset {
                self.deliver();
            }
            let tray = &mut self.trays[0];
            if !matches!(tray.state, State::Filling) {
                tray.wait(self.gpu);
                (tray.bytes, tray.state) = (offset..offset, State::Filling);
            }
            let part = data.split_off(..data.len().min(TRAY - tray.bytes.len())).expect("it is no longer");
            tray.room(self.gpu).unpack(tray.bytes.len(), part);
            offset += part.len();
            tray.bytes.end = offset;
            if tray.bytes.len() == TRAY {
                self.deliver();
            }
        }
        if offset >= self.end {
            self.finish();
        }
    }

    fn deliver(&mut self) {
        let tray = &mut self.trays[0];
        if matches!(tray.state, State::Filling) {
            let (to, room, len) = ((&self.buffer, tray.bytes.start), tray.room(self.gpu), tray.bytes.len());
            tray.state = State::Idle;
            if !self.gpu.store_short(to, &room, len) {
                let current = self.gpu.enter();
                self.gpu.enqueue_copy(&current, to, (&room, 0), len);
                tray.state = State::Moving((tray.bytes.end < self.end).then(|| self.gpu.mark(&current)));
            }
            self.trays.swap(0, 1);
        }
    }

    fn finish(&mut self) {
        self.deliver();
        self.trays.iter_mut().for_each(|tray| tray.wait(self.gpu));
    }
}

impl Drop for Conveyor {
    fn drop(&mut self) {
        self.finish();
    }
}

/// The device of a [streamed](Buffer::streamed) buffer.
#[derive(Debug)]
pub(crate) struct Stream(pub Mutex<Conveyor>);

impl Device for Stream {
    fn read(&self, _: &Buffer, offset: usize, out: &mut [u8]) {
        lock(&self.0).read(offset, out);
    }

    fn write(&self, _: &Buffer, offset: usize, data: &[u8]) {
        lock(&self.0).write(offset, data);
    }
}
