//! Packing to the caller's memory. Packed data is what a message carries: the bytes of the elements, with no header.

use volley_datatype::{Buffer, Predefined, TypeError};

use crate::prelude::*;

/// The caller's packed buffer, and its position in it.
struct Packed {
    start: Address,
    size: usize,
    position: InOut<usize>,
}

impl Packed {
    /// Lends the next `len` bytes to `copy`, and moves the position past them.
    fn advance(self, len: usize, copy: impl FnOnce(&Buffer)) -> Result {
        let (size, position) = (self.size, self.position.get()?);
        ensure!(position <= size, ERR_ARG, "position is {position}, but the packed buffer has only {size} bytes";
            "set position to 0 before the first call");
        ensure!(len <= size - position, ERR_TRUNCATE,
            "the data takes {len} bytes, but only {} of the packed buffer's {size} follow the position", size - position;
            "size the buffer with MPI_Pack_size or MPI_Pack_external_size, and unpack what was packed");
        if len > 0 {
            let bytes = self.start.items(size, Datatype::named(Predefined::Packed).get()?)?;
            // SAFETY: these bytes lie within the caller's buffer.
            copy(&volley_gpu::locate(unsafe { Buffer::contiguous(bytes.base.wrapping_add(position), len) }));
        }
        self.position.set(position + len)
    }

    fn write(self, len: usize, fill: impl FnOnce(&mut [u8])) -> Result {
        self.advance(len, |bytes| match bytes.as_contiguous() {
            // SAFETY: the buffer has so many bytes.
            Some(start) => fill(unsafe { std::slice::from_raw_parts_mut(start, len) }),
            None => {
                let mut copy = vec![0; len];
                fill(&mut copy);
                bytes.unpack(0, &copy);
            }
        })
    }

    fn read(self, len: usize, consume: impl FnOnce(&[u8])) -> Result {
        self.advance(len, |bytes| match bytes.as_contiguous() {
            // SAFETY: the buffer has so many bytes.
            Some(start) => consume(unsafe { std::slice::from_raw_parts(start, len) }),
            None => {
                let mut copy = vec![0; len];
                bytes.pack(0, &mut copy);
                consume(&copy);
            }
        })
    }
}

pub fn pack(inbuf: Buffer, outbuf: Address, outsize: usize, position: InOut<usize>, comm: &Comm) -> Result {
    any_peers(comm);
    Packed { start: outbuf, size: outsize, position }.advance(inbuf.len(), |out| out.copy_from(0, &inbuf, 0, out.len()))
}

pub fn unpack(inbuf: Address, insize: usize, position: InOut<usize>, outbuf: Buffer, comm: &Comm) -> Result {
    any_peers(comm);
    Packed { start: inbuf, size: insize, position }
        .advance(outbuf.len(), |data| outbuf.copy_from(0, data, 0, data.len()))
}

pub fn pack_size(incount: usize, datatype: &Datatype, comm: &Comm, size: Out<Option<i64>>) -> Result {
    any_peers(comm);
    size.set_or_undefined(total(incount, datatype.map.size()).ok().map(|total| total as i64))
}

/// All processes share one representation, so the communicator only has to be valid.
fn any_peers(_: &Comm) {}

pub fn pack_external(datarep: String, inbuf: Items, outbuf: Address, outsize: usize, position: InOut<usize>) -> Result {
    let (len, buffer) = (external_size(&datarep, inbuf.count, inbuf.datatype)?, inbuf.buffer()?);
    Packed { start: outbuf, size: outsize, position }.write(len, |out| inbuf.datatype.map.pack_external32(&buffer, out))
}

pub fn unpack_external(
    datarep: String,
    inbuf: Address,
    insize: usize,
    position: InOut<usize>,
    outbuf: Items,
) -> Result {
    let (len, buffer) = (external_size(&datarep, outbuf.count, outbuf.datatype)?, outbuf.buffer()?);
    Packed { start: inbuf, size: insize, position }
        .read(len, |data| outbuf.datatype.map.unpack_external32(&buffer, data))
}

pub fn pack_external_size(datarep: String, incount: usize, datatype: &Datatype, size: Out<usize>) -> Result {
    size.set(external_size(&datarep, incount, datatype)?)
}

fn external_size(datarep: &str, count: usize, datatype: &Datatype) -> Result<usize> {
    ensure!(datarep == "external32", ERR_UNSUPPORTED_DATAREP, "datarep is {datarep:?}"; "pass \"external32\"");
    total(count, datatype.map.external32_size())
}

fn total(count: usize, size: usize) -> Result<usize> {
    let total = count.checked_mul(size).filter(|&total| isize::try_from(total).is_ok());
    Ok(total.ok_or(TypeError::BufferOverflow { count })?)
}
