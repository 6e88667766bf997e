//! One end of the connection between two hosts. It never blocks.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::PollFlags;
use rustix::io::Errno;
use serde::Serialize;
use serde::de::DeserializeOwned;
use volley_bootstrap::protocol::{Decoder, frame};

use crate::run::messages::CHUNK_BYTES;
use crate::run::site::Watch;

/// An agent's first bytes. What comes before them is a login shell's chatter.
pub const MARKER: &[u8] = b"\0volley agent\0";
/// The time limit is this many beats. A host that is suspended, as by `scontrol suspend`, misses none.
pub const BEATS: u32 = 10;

#[derive(Default)]
pub struct Link {
    /// For input and for output.
    files: Option<[OwnedFd; 2]>,
    /// The last bytes that were read, until the marker has been. Nothing is sent till then: a login script could eat it.
    chatter: Option<Vec<u8>>,
    decoder: Decoder,
    outbox: VecDeque<u8>,
    silent_beats: u32,
}

impl Link {
    pub fn to_agent() -> Self {
        Self { chatter: Some(Vec::new()), ..Self::default() }
    }

    pub fn connect(&mut self, input: BorrowedFd<'_>, output: BorrowedFd<'_>) -> io::Result<()> {
        let files = [input.try_clone_to_owned()?, output.try_clone_to_owned()?];
        files.iter().try_for_each(|file| rustix::io::ioctl_fionbio(file, true))?;
        self.files = Some(files);
        Ok(())
    }

    pub fn is_connected(&self) -> bool {
        self.files.is_some()
    }

    /// Whether an agent has answered.
    pub fn is_up(&self) -> bool {
        self.is_connected() && self.chatter.is_none()
    }

    pub fn input(&self) -> BorrowedFd<'_> {
        self.files.as_ref().expect("the link is connected")[0].as_fd()
    }

    /// What to wait for before the next [`flush`](Self::flush).
    pub fn blocked_output(&self) -> Watch<'_> {
        self.files.as_ref().filter(|_| !self.outbox.is_empty()).map(|files| (files[1].as_fd(), PollFlags::OUT))
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.outbox.extend(bytes);
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let Some([_, output]) = self.files.as_ref().filter(|_| self.chatter.is_none()) else { return Ok(()) };
        while !self.outbox.is_empty() {
            match rustix::io::retry_on_intr(|| rustix::io::write(output, self.outbox.as_slices().0)) {
                Err(Errno::AGAIN) => break,
                written => drop(self.outbox.drain(..written?)),
            }
        }
        Ok(())
    }

    /// Reads once, and gives whether there was anything. The end of the input is an error.
    pub fn fill(&mut self) -> io::Result<bool> {
        let Some([input, _]) = &self.files else { return Ok(false) };
        let mut chunk = [std::mem::MaybeUninit::uninit(); CHUNK_BYTES];
        match rustix::io::read(input, &mut chunk).map(|(bytes, _)| &*bytes) {
            Err(Errno::AGAIN | Errno::INTR) => Ok(false),
            Ok([]) => Err(ErrorKind::UnexpectedEof.into()),
            bytes => {
                self.feed(bytes?);
                Ok(true)
            }
        }
    }

    fn feed(&mut self, bytes: &[u8]) {
        let Some(mut chatter) = self.chatter.take() else {
            self.silent_beats = 0;
            return self.decoder.feed(bytes);
        };
        chatter.extend_from_slice(bytes);
        match chatter.windows(MARKER.len()).position(|window| window == MARKER) {
            Some(start) => self.feed(&chatter[start + MARKER.len()..]),
            None => self.chatter = Some(chatter.split_off(chatter.len().saturating_sub(MARKER.len()))),
        }
    }

    pub fn take<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        self.decoder.take()
    }

    /// Sends a sign of life, and gives whether the other end has shown one within the time limit.
    pub fn beat(&mut self, alive: &impl Serialize) -> bool {
        if self.outbox.is_empty() {
            self.send(&frame(alive));
        }
        self.silent_beats += 1;
        self.silent_beats < BEATS
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use volley_bootstrap::protocol::{Request, Ticket};

    use super::*;
    use crate::failure::Failure;
    use crate::plan::output::Channel;
    use crate::plan::{Options, Plan};
    use crate::run::messages::{Deed, Down, Launch, Order, Report, Up, Wiring};

    fn reports(text: &[u8]) -> [Report; 3] {
        let process = Ticket::for_new_job().unwrap().process;
        let deeds = [Deed::Wrote(Channel::Stderr, text.into()), Deed::Sent(Request::Publish(text.into()))];
        let [wrote, sent] = deeds.map(|deed| Report::Rank(process, deed));
        [wrote, sent, Report::Failed(Failure::new("no"))]
    }

    fn launch() -> Down {
        let Plan { hosts, job, .. } = Plan::new(Options::parse(&["-n3".into(), "a".into()]).unwrap()).unwrap();
        let (rooms, wiring) = (job.rooms(&hosts), Wiring { shared: true, terminals: [None; 2] });
        let launch = Launch {
            ticket: Ticket::for_new_job().unwrap(),
            job: job.map(&hosts, rooms).unwrap(),
            wiring,
            reports: true,
        };
        Down::Order(None, Order::Prepare(Box::new(launch)))
    }

    proptest! {
        #[test]
        fn messages_are_found_after_any_chatter_and_cuts(chatter: Vec<u8>, echo in 0..MARKER.len() - 1, text: Vec<u8>, cut in 1usize..50) {
            let sent = reports(&text).map(|report| frame(&Up::Report(7, report)));
            let (mut link, mut received) = (Link::to_agent(), Vec::new());
            for piece in [&chatter, &MARKER[..echo], b"\n", MARKER, &sent.concat()].concat().chunks(cut) {
                link.feed(piece);
                prop_assert!(link.chatter.as_ref().is_none_or(|held| held.len() <= MARKER.len()));
                received.extend(std::iter::from_fn(|| link.take::<Up>().unwrap()).map(|message| frame(&message)));
            }
            prop_assert_eq!(received, sent);
        }

        #[test]
        fn damaged_bytes_decode_to_no_more_than_they_hold(damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..6)) {
            fn check<T: Serialize + DeserializeOwned>(message: T, damage: &[(prop::sample::Index, u8)]) -> bool {
                let (mut bytes, mut link) = (frame(&message), Link::default());
                damage.iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = *byte);
                link.feed(&bytes);
                link.take::<T>().ok().flatten().is_none_or(|decoded| frame(&decoded).len() <= bytes.len())
            }
            prop_assert!(check(launch(), &damage));
            prop_assert!(reports(b"some text").into_iter().all(|report| check(Up::Report(1, report), &damage)));
        }
    }
}
