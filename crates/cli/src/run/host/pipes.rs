//! The ranks' standard streams on their own host.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{PollFlags, Timespec};
use rustix::io::Errno;
use rustix::pipe::PipeFlags;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions, OutputModes, Winsize};
use volley_bootstrap::Process;

use crate::plan::output::Channel;
use crate::run::messages::{CHUNK_BYTES, Deed, OUTPUT_WINDOW, Report, Wiring, output_cost};
use crate::run::site::Watch;

/// Enough reads to empty the largest pipe, while a writer that could not be killed does not keep the job for ever.
const LAST_READS: usize = 64;

/// Reads the ranks' output for as long as `mpirun` keeps up with it.
pub struct Outlets {
    poll: OwnedFd,
    sources: HashMap<u64, (OwnedFd, Process, Channel)>,
    next_token: u64,
    /// What is left of the window. The last read may overdraw it.
    credit: i64,
}

impl Outlets {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            poll: epoll::create(CreateFlags::CLOEXEC)?,
            sources: HashMap::new(),
            next_token: 0,
            credit: OUTPUT_WINDOW.into(),
        })
    }

    /// Gives a rank's standard output and standard error.
    pub fn connect(&mut self, process: Process, wiring: Wiring) -> io::Result<[OwnedFd; 2]> {
        let mut open = |channel: Channel| {
            let terminal = wiring.terminals[channel as usize].and_then(|size| terminal(size).ok());
            let (source, input) = terminal.map_or_else(|| rustix::pipe::pipe_with(PipeFlags::CLOEXEC), Ok)?;
            rustix::io::ioctl_fionbio(&source, true)?;
            self.next_token += 1;
            epoll::add(&self.poll, &source, EventData::new_u64(self.next_token), EventFlags::IN)?;
            self.sources.insert(self.next_token, (source, process, channel));
            io::Result::Ok(input)
        };
        let stdout = open(Channel::Stdout)?;
        let stderr = if wiring.shared { stdout.try_clone()? } else { open(Channel::Stderr)? };
        Ok([stdout, stderr])
    }

    pub fn file(&self) -> Watch<'_> {
        (self.credit > 0).then(|| (self.poll.as_fd(), PollFlags::IN))
    }

    pub fn give_credit(&mut self, amount: u32) {
        self.credit += i64::from(amount);
    }

    pub fn serve(&mut self, reports: &mut VecDeque<Report>) -> io::Result<()> {
        // All that are asked for are served, so that the kernel's rotation gives every rank its turn.
        let mut ready = Vec::with_capacity(8);
        epoll::wait(&self.poll, rustix::buffer::spare_capacity(&mut ready), Some(&Timespec::default()))?;
        for event in ready {
            self.read(event.data.u64(), reports);
        }
        Ok(())
    }

    /// Reads what ranks that are dead have left, whatever the window.
    pub fn drain(&mut self, reports: &mut VecDeque<Report>) {
        let mut tokens: Vec<_> = self.sources.keys().copied().collect();
        tokens.sort_unstable();
        for token in tokens {
            (0..LAST_READS).all(|_| self.read(token, reports));
        }
        self.sources.clear();
    }

    /// Whether there may be more.
    fn read(&mut self, token: u64, reports: &mut VecDeque<Report>) -> bool {
        let Some(&(ref source, process, channel)) = self.sources.get(&token) else { return false };
        let mut chunk = [std::mem::MaybeUninit::uninit(); CHUNK_BYTES];
        let text = match rustix::io::read(source, &mut chunk) {
            Err(Errno::AGAIN) => return false,
            Ok((text, _)) => text.to_vec(),
            // A terminal reports its end as an error.
            Err(_) => Vec::new(),
        };
        let goes_on = !text.is_empty();
        if goes_on {
            self.credit -= i64::from(output_cost(&text));
        } else {
            self.sources.remove(&token);
        }
        reports.push_back(Report::Rank(process, Deed::Wrote(channel, text)));
        goes_on
    }
}

/// The reading and writing ends of a new terminal, on which a rank buffers as it would without `mpirun`.
fn terminal([ws_row, ws_col]: [u16; 2]) -> rustix::io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let source = pty::openpt(flags)?;
    pty::unlockpt(&source)?;
    let input = pty::ioctl_tiocgptpeer(&source, flags)?;
    let mut modes = termios::tcgetattr(&input)?;
    modes.output_modes.remove(OutputModes::OPOST);
    termios::tcsetattr(&input, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&input, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 })?;
    Ok((source, input))
}

/// The standard input of a rank that is not on `mpirun`'s host. It holds one chunk at a time.
#[derive(Default)]
pub struct Inlet {
    pipe: Option<OwnedFd>,
    pending: Vec<u8>,
}

impl Inlet {
    pub fn connect(&mut self) -> io::Result<OwnedFd> {
        let (theirs, ours) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC)?;
        rustix::io::ioctl_fionbio(&ours, true)?;
        self.pipe = Some(ours);
        Ok(theirs)
    }

    pub fn push(&mut self, chunk: Vec<u8>) {
        self.pipe.take_if(|_| chunk.is_empty());
        self.pending = chunk;
    }

    pub fn file(&self) -> Watch<'_> {
        self.pipe.as_ref().filter(|_| !self.pending.is_empty()).map(|pipe| (pipe.as_fd(), PollFlags::OUT))
    }

    /// Whether this has finished the chunk. If the rank has closed its input, none is ever finished again.
    pub fn serve(&mut self) -> bool {
        match self.pipe.as_ref().map(|pipe| rustix::io::write(pipe, &self.pending)) {
            Some(Ok(count)) => drop(self.pending.drain(..count)),
            Some(Err(Errno::AGAIN)) => {}
            _ => self.pipe = None,
        }
        self.pending.is_empty()
    }
}
