//! Frames as a stream of bytes: a fixed prefix, the head, and the payload.

use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Frame, Header, MAX_HEAD, Malformed, shm};

/// The most payload bytes in a frame that is delivered whole.
pub const MAX_PAYLOAD: usize = shm::MAX_PAYLOAD;
/// The most bytes in a run: a frame with no head, which is delivered in whatever parts it arrives.
pub const MAX_RUN: usize = 4 << 20;
/// Takes the place of the head's length in a run.
const RUN: u16 = u16::MAX;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Prefix {
    kind: u8,
    zero: u8,
    head_len: zerocopy::little_endian::U16,
    word: U32,
    len: U32,
}

pub const PREFIX: usize = size_of::<Prefix>();

impl Prefix {
    fn new(header: Header<'_>, head_len: u16, len: usize) -> Self {
        let len = U32::new(len as u32);
        Prefix { kind: header.kind, zero: 0, head_len: head_len.into(), word: header.word.into(), len }
    }

    /// How many bytes must be here, the prefix included, before anything is delivered.
    fn span(self) -> Result<usize, Malformed> {
        let len = self.len.get() as usize;
        match self.head_len.get() {
            _ if self.kind == 0 || self.zero != 0 => Err(Malformed),
            RUN if (1..=MAX_RUN).contains(&len) => Ok(PREFIX),
            head if usize::from(head) <= MAX_HEAD && head % 8 == 0 && len <= MAX_PAYLOAD => {
                Ok(PREFIX + usize::from(head) + len)
            }
            _ => Err(Malformed),
        }
    }
}

/// Appends what comes before a frame's `len` bytes of payload.
#[inline(always)]
pub fn append_header(bytes: &mut Vec<u8>, header: Header<'_>, len: usize) {
    bytes.extend_from_slice(Prefix::new(header, header.head.len() as u16, len).as_bytes());
    if !header.head.is_empty() {
        bytes.extend_from_slice(header.head);
    }
}

/// Appends a frame, and returns the place of its payload.
pub fn append_frame<'a>(bytes: &'a mut Vec<u8>, header: Header<'_>, len: usize) -> &'a mut [u8] {
    append_header(bytes, header, len);
    let start = bytes.len();
    bytes.resize(start + len, 0);
    &mut bytes[start..]
}

/// Appends what comes before the bytes of a run.
pub fn begin_run(bytes: &mut Vec<u8>, run: Run) {
    bytes.extend_from_slice(Prefix::new(run.header(), RUN, run.left).as_bytes());
}

/// A run of which some bytes have yet to travel.
#[derive(Clone, Copy, Default)]
pub struct Run {
    pub kind: u8,
    pub word: u32,
    pub left: usize,
}

impl Run {
    pub fn header(self) -> Header<'static> {
        Header::bare(self.kind, self.word)
    }
}

/// Finds the frames in bytes that are cut anywhere. It never holds more than one frame.
#[derive(Default)]
pub struct Decoder {
    partial: Vec<u8>,
    /// Whoever reads this run's bytes into another place takes them off `left`.
    pub run: Run,
}

impl Decoder {
    pub fn feed(
        &mut self,
        mut bytes: &[u8],
        deliver: &mut impl FnMut(Frame<'_>) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        while !bytes.is_empty() {
            let wanted = match self.run.left {
                0 if self.partial.is_empty() => span(bytes)?,
                0 => span(&self.partial)? - self.partial.len(),
                left => left,
            };
            let part;
            (part, bytes) = bytes.split_at(wanted.min(bytes.len()));
            if self.run.left > 0 {
                self.run.left -= part.len();
                deliver(Frame { header: self.run.header(), payload: part })?;
            } else if self.partial.is_empty() && part.len() == wanted {
                self.run = open(part, deliver)?;
            } else {
                self.partial.extend_from_slice(part);
                if self.partial.len() == span(&self.partial)? {
                    self.run = open(&self.partial, deliver)?;
                    self.partial.clear();
                }
            }
        }
        Ok(())
    }
}

/// The length of the frame that `bytes` begin, as far as they tell.
fn span(bytes: &[u8]) -> Result<usize, Malformed> {
    Prefix::read_from_prefix(bytes).map_or(Ok(PREFIX), |(prefix, _)| prefix.span())
}

/// Delivers a whole frame, or returns the run that it begins.
fn open(frame: &[u8], deliver: &mut impl FnMut(Frame<'_>) -> Result<(), Malformed>) -> Result<Run, Malformed> {
    let (Prefix { kind, head_len, word, len, .. }, rest) = Prefix::read_from_prefix(frame).map_err(|_| Malformed)?;
    if head_len == RUN {
        return Ok(Run { kind, word: word.get(), left: len.get() as usize });
    }
    let (head, payload) = rest.split_at(head_len.get().into());
    deliver(Frame { header: Header { kind, word: word.get(), head }, payload })?;
    Ok(Run::default())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs have this kind, so that their parts can be joined again.
    const RUN_KIND: u8 = 200;

    type Seen = Vec<(u8, u32, Vec<u8>, Vec<u8>)>;

    fn sample(random: &mut fastrand::Rng) -> (Vec<u8>, Seen) {
        let (mut bytes, mut frames) = (Vec::new(), Seen::new());
        for word in 0..random.u32(1..12) {
            let (head_len, len) = (8 * random.usize(0..=MAX_HEAD / 8), MAX_PAYLOAD >> random.u32(0..17));
            let mut noise = |len| std::iter::repeat_with(|| random.u8(..)).take(len).collect::<Vec<_>>();
            let (head, payload) = (noise(head_len), noise(len));
            if len > 0 && random.bool() {
                begin_run(&mut bytes, Run { kind: RUN_KIND, word, left: len });
                bytes.extend(&payload);
                frames.push((RUN_KIND, word, Vec::new(), payload));
            } else {
                let kind = random.u8(1..RUN_KIND);
                append_frame(&mut bytes, Header { kind, word, head: &head }, len).copy_from_slice(&payload);
                frames.push((kind, word, head, payload));
            }
        }
        (bytes, frames)
    }

    fn decode_in_random_cuts(mut bytes: &[u8], random: &mut fastrand::Rng) -> (Seen, Result<(), Malformed>) {
        let (mut decoder, mut seen, mut result) = (Decoder::default(), Seen::new(), Ok(()));
        while !bytes.is_empty() && result.is_ok() {
            let (longest, cut);
            longest = 1 << random.u32(0..17);
            (cut, bytes) = bytes.split_at(random.usize(1..=longest).min(bytes.len()));
            result = decoder.feed(cut, &mut |Frame { header: Header { kind, word, head }, payload }| {
                assert!(kind != 0 && head.len() <= MAX_HEAD && payload.len() <= MAX_RUN);
                match seen.last_mut() {
                    Some(last) if (last.0, last.1) == (RUN_KIND, word) && kind == RUN_KIND => last.3.extend(payload),
                    _ => seen.push((kind, word, head.into(), payload.into())),
                }
                Ok(())
            });
            assert!(decoder.partial.len() < PREFIX + MAX_HEAD + MAX_PAYLOAD && decoder.run.left <= MAX_RUN);
        }
        (seen, result)
    }

    #[test]
    fn frames_survive_any_cutting() {
        for seed in 0..300 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (bytes, frames) = sample(random);
            assert!(decode_in_random_cuts(&bytes, random) == (frames, Ok(())), "seed {seed}");
        }
    }

    #[test]
    fn damaged_bytes_are_refused_or_stay_within_bounds() {
        let mut refused = 0;
        for seed in 0..1000 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (mut bytes, _) = sample(random);
            for reach in [PREFIX, 200, usize::MAX] {
                let place = random.usize(..reach.min(bytes.len()));
                bytes[place] = random.u8(..);
            }
            let (first, second) = (decode_in_random_cuts(&bytes, random).1, decode_in_random_cuts(&bytes, random).1);
            assert_eq!(first, second, "seed {seed}");
            refused += usize::from(first.is_err());
        }
        assert!(refused > 300);
    }
}
