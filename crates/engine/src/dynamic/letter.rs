//! What the leaders of two groups tell each other over a plain socket.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::Context;
use crate::directory::Contact;

const MAGIC: [u8; 8] = *b"volley\0L";
/// Far more than any machine has.
const MOST_MEMBERS: u64 = 1 << 26;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Head {
    magic: [u8; 8],
    members: u64,
    context: Context,
}

/// One side of the intercommunicator to be.
pub struct Letter {
    /// This side's proposal.
    pub context: Context,
    pub members: Vec<Contact>,
}

impl Letter {
    pub fn write(&self, to: &mut impl Write) -> io::Result<()> {
        let head = Head { magic: MAGIC, members: self.members.len() as u64, context: self.context };
        to.write_all(&[head.as_bytes(), self.members.as_bytes()].concat())
    }

    /// Reads no byte beyond the letter, and takes memory only for what has come.
    pub fn read(from: &mut impl Read) -> io::Result<Letter> {
        let head: Head = read_value(from)?;
        if head.magic != MAGIC || !(1..=MOST_MEMBERS).contains(&head.members) {
            return Err(io::Error::new(ErrorKind::InvalidData, "the other end sent something else than Volley would"));
        }
        let members = (0..head.members).map(|_| read_value(from)).collect::<io::Result<_>>()?;
        Ok(Letter { context: head.context, members })
    }
}

fn read_value<T: FromBytes + IntoBytes>(from: &mut impl Read) -> io::Result<T> {
    let mut value = T::new_zeroed();
    from.read_exact(value.as_mut_bytes()).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => io::Error::new(error.kind(), "the other end closed the connection"),
        _ => error,
    })?;
    Ok(value)
}

/// Blocks on a socket of either mode, and leaves the mode alone: the socket may be the program's.
pub struct Blocking<'a>(pub BorrowedFd<'a>);

impl Blocking<'_> {
    fn when(&self, ready: PollFlags, mut action: impl FnMut() -> Result<usize, Errno>) -> io::Result<usize> {
        loop {
            match action() {
                Err(Errno::AGAIN) => poll(&mut [PollFd::new(&self.0, ready)], None)?,
                outcome => return Ok(outcome?),
            };
        }
    }
}

impl Read for Blocking<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.when(PollFlags::IN, || recv(self.0, &mut *bytes, RecvFlags::empty()).map(|(len, _)| len))
    }
}

impl Write for Blocking<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when(PollFlags::OUT, || send(self.0, bytes, SendFlags::NOSIGNAL))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use zerocopy::FromZeros;

    use super::*;

    #[test]
    fn a_damaged_letter_is_refused_or_is_no_longer_than_its_bytes() {
        let mut intact = Vec::new();
        Letter { context: Context::default(), members: vec![Contact::new_zeroed(); 3] }.write(&mut intact).unwrap();
        assert_eq!(Letter::read(&mut &intact[..]).unwrap().members.len(), 3);
        for seed in 0..500 {
            let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), intact.clone());
            bytes[random.usize(..size_of::<Head>())] = random.u8(..);
            bytes.truncate(random.usize(..2 * intact.len()));
            let members = Letter::read(&mut &bytes[..]).map_or(0, |letter| letter.members.len());
            assert!(members * size_of::<Contact>() <= bytes.len(), "seed {seed}");
        }
    }
}
