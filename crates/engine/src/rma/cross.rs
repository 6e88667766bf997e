//! Operations on a neighbour's private memory, by cross-memory attach.

use std::io;

use libc::iovec;
use smallvec::SmallVec;
use volley_datatype::Buffer;
use volley_transport::shm::RemoteMemory;

use super::operation::{Action, Operation, Section};
use super::shared::Control;
use super::update::Memory;

/// The most pieces that the kernel takes in one call.
const PIECES: usize = 1024;
/// The most bytes that one call is asked to copy, well below the kernel's limit.
const LONGEST_CALL: usize = 1 << 30;
/// The origin's data is packed in parts of this size if it has gaps.
const STAGED_PART: usize = 256 << 10;
/// An update copies this much out and back at a time.
const UPDATED_PART: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Read,
    Write,
}

/// A section of a neighbour's window.
pub struct Across<'a> {
    pub memory: RemoteMemory,
    /// The window's base in the neighbour's address space.
    pub base: usize,
    pub section: Section<'a>,
}

impl Across<'_> {
    pub fn perform(&self, operation: Operation, control: &Control) -> io::Result<()> {
        let Operation { action, operands, result } = operation;
        match action {
            Action::Put => self.copy_buffer(Direction::Write, operands),
            Action::Get => self.copy_buffer(Direction::Read, result),
            Action::Update(update) => update.apply_alone(control, self, 0, self.section.len, operands, result),
        }
    }

    fn copy_buffer(&self, direction: Direction, local: &Buffer) -> io::Result<()> {
        let len = self.section.len;
        assert!(len <= local.len());
        if let Some(first) = local.as_contiguous() {
            // SAFETY: the buffer holds these bytes.
            return unsafe { self.copy(direction, 0, first, len) };
        }
        let (local, mut staging) = (local.streamed(len), vec![0; len.min(STAGED_PART)]);
        for at in (0..len).step_by(STAGED_PART) {
            let part = &mut staging[..STAGED_PART.min(len - at)];
            if direction == Direction::Write {
                local.pack(at, part);
                self.write(at, part)?;
            } else {
                self.read(at, part)?;
                local.unpack(at, part);
            }
        }
        Ok(())
    }

    /// Copies between the section's bytes from `at` on and `local`, which must be valid for that.
    unsafe fn copy(&self, direction: Direction, at: usize, mut local: *mut u8, len: usize) -> io::Result<()> {
        let mut call = |remote: &[iovec], len: usize| {
            let own = [iovec { iov_base: local.cast(), iov_len: len }];
            local = local.wrapping_add(len);
            // SAFETY: the caller vouches for `local`, and the section was checked against the neighbour's window.
            let copied = unsafe {
                match direction {
                    Direction::Read => self.memory.read(&own, remote),
                    Direction::Write => self.memory.write(&own, remote),
                }
            };
            if copied.as_ref().is_err_and(|error| error.raw_os_error() == Some(libc::ESRCH)) {
                std::thread::sleep(volley_bootstrap::LAUNCHERS_HEAD_START);
            }
            if copied? == len { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::EFAULT)) }
        };
        let origin = self.base.wrapping_add_signed(self.section.offset);
        for done in (0..len).step_by(LONGEST_CALL) {
            let (at, len) = (at + done, LONGEST_CALL.min(len - done));
            let Some(layout) = self.section.layout else {
                call(&[iovec { iov_base: (origin + at) as *mut _, iov_len: len }], len)?;
                continue;
            };
            let (mut pieces, mut gathered, mut outcome) = (SmallVec::<[iovec; 16]>::new(), 0, Ok(()));
            layout.for_each_run(at, len, |displacement, len| {
                if outcome.is_err() {
                    return;
                }
                if pieces.len() == PIECES {
                    outcome = call(&pieces, std::mem::take(&mut gathered));
                    pieces.clear();
                }
                pieces.push(iovec { iov_base: origin.wrapping_add_signed(displacement) as *mut _, iov_len: len });
                gathered += len;
            });
            outcome?;
            call(&pieces, gathered)?;
        }
        Ok(())
    }
}

impl Memory for Across<'_> {
    type Error = io::Error;

    fn in_place(&self) -> Option<*mut u8> {
        None
    }

    fn part(&self) -> usize {
        UPDATED_PART
    }

    fn read(&self, at: usize, out: &mut [u8]) -> io::Result<()> {
        // SAFETY: `out` is writable.
        unsafe { self.copy(Direction::Read, at, out.as_mut_ptr(), out.len()) }
    }

    fn write(&self, at: usize, data: &mut [u8]) -> io::Result<()> {
        // SAFETY: `data` is readable.
        unsafe { self.copy(Direction::Write, at, data.as_mut_ptr(), data.len()) }
    }
}
