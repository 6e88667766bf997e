//! The standard's portable representation: big-endian, IEEE, and with sizes that are the same on every machine.

use super::Datatype;
use crate::predefined::{Family, Representation};
use crate::{Buffer, Predefined};
use rustc_apfloat::ieee::{Quad, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

/// Native data is converted in chunks of this size, a multiple of every basic element's.
const CHUNK_BYTES: usize = 1024;

impl Predefined {
    /// The size of an element in external32.
    pub const fn external32_size(self) -> usize {
        match self {
            Self::Long | Self::UnsignedLong => 4,
            Self::Wchar => 2,
            Self::LongInt => 8,
            _ => self.size(),
        }
    }
}

/// How the numbers in a basic element are converted. A complex element has two.
struct Format {
    native_size: usize,
    external_size: usize,
    is_signed: bool,
    is_x87: bool,
}

impl Format {
    fn of(element: Predefined) -> Self {
        let numbers = if element.family() == Family::Complex { 2 } else { 1 };
        let is_long_double =
            matches!(element.representation(), Representation::LongDouble | Representation::ComplexLongDouble);
        Self {
            native_size: element.size() / numbers,
            external_size: element.external32_size() / numbers,
            is_signed: element == Predefined::Long,
            is_x87: is_long_double && cfg!(target_arch = "x86_64"),
        }
    }

    /// Converts numbers that differ in byte order alone, in either direction, and tells whether these do.
    fn reverse(&self, from: &[u8], to: &mut [u8]) -> bool {
        fn reverse_each<const N: usize>(from: &[u8], to: &mut [u8]) {
            for (from, to) in from.as_chunks::<N>().0.iter().zip(to.as_chunks_mut::<N>().0) {
                *to = *from;
                to.reverse();
            }
        }
        match (self.native_size, self.external_size) {
            (1, 1) => to.copy_from_slice(from),
            (2, 2) => reverse_each::<2>(from, to),
            (4, 4) => reverse_each::<4>(from, to),
            (8, 8) => reverse_each::<8>(from, to),
            _ => return false,
        }
        true
    }

    /// A number too wide for external32 keeps its low bytes, as the standard says.
    fn export(&self, native: &[u8], external: &mut [u8]) {
        if self.reverse(native, external) {
            return;
        }
        for (native, external) in native.chunks(self.native_size).zip(external.chunks_mut(self.external_size)) {
            let mut bits = native.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte));
            if self.is_x87 {
                bits = convert::<X87DoubleExtended, Quad>(bits & ((1 << 80) - 1));
            }
            external.copy_from_slice(&bits.to_be_bytes()[16 - self.external_size..]);
        }
    }

    fn import(&self, external: &[u8], native: &mut [u8]) {
        if self.reverse(external, native) {
            return;
        }
        for (external, native) in external.chunks(self.external_size).zip(native.chunks_mut(self.native_size)) {
            let sign = if self.is_signed && external[0] >= 0x80 { u128::MAX } else { 0 };
            let mut bits = external.iter().fold(sign, |bits, &byte| bits << 8 | u128::from(byte));
            if self.is_x87 {
                bits = convert::<Quad, X87DoubleExtended>(bits);
            }
            native.copy_from_slice(&bits.to_le_bytes()[..self.native_size]);
        }
    }
}

fn convert<From: FloatConvert<To>, To: Float>(bits: u128) -> u128 {
    From::from_bits(bits).convert(&mut false).value.to_bits()
}

const _: () = assert!(cfg!(target_endian = "little"), "external32 conversion reads native numbers as little-endian");

impl Datatype {
    /// The size of one item in external32.
    pub fn external32_size(&self) -> usize {
        self.summary().external32_size
    }

    /// Converts the items of this type in `buffer` to external32.
    ///
    /// # Panics
    /// If `out` is too short for them.
    pub fn pack_external32(&self, buffer: &Buffer, out: &mut [u8]) {
        let buffer = &buffer.streamed(buffer.len());
        self.for_each_chunk(buffer, |format, offset, native, external| {
            buffer.pack(offset, native);
            format.export(native, &mut out[external]);
        });
    }

    /// Fills `buffer`, which holds items of this type, from external32.
    ///
    /// # Panics
    /// If `data` is too short for them.
    pub fn unpack_external32(&self, buffer: &Buffer, data: &[u8]) {
        let buffer = &buffer.streamed(buffer.len());
        self.for_each_chunk(buffer, |format, offset, native, external| {
            format.import(&data[external], native);
            buffer.unpack(offset, native);
        });
    }

    /// Calls `visit` with each chunk's format, its offset in `buffer`, room for it, and its range in external32.
    fn for_each_chunk(
        &self,
        buffer: &Buffer,
        mut visit: impl FnMut(&Format, usize, &mut [u8], std::ops::Range<usize>),
    ) {
        let (mut room, mut offset, mut external) = ([0; CHUNK_BYTES], 0, 0..0);
        self.for_each_stretch(buffer.len().checked_div(self.size()).unwrap_or(0), &mut |element, count| {
            let (format, end) = (Format::of(element), offset + count * element.size());
            while offset < end {
                let len = CHUNK_BYTES.min(end - offset);
                external = external.end..external.end + len / format.native_size * format.external_size;
                visit(&format, offset, &mut room[..len], external.clone());
                offset += len;
            }
        });
    }
}
