//! Copies the ranks' output to where it is wanted, on a thread of its own.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::pipe::PipeFlags;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions, OutputModes};

use super::lines::{Assembler, Cursor};
use crate::failure::{Context, Failure, Result};
use crate::plan::Plan;
use crate::plan::output::{Channel, OutputOptions, expand};

/// How long an unfinished line, such as a prompt, is held back from somebody who may be waiting for it.
const PROMPT_DELAY: Duration = Duration::from_millis(50);
const STOP: u64 = u64::MAX;

/// A file that output goes to.
struct Sink {
    file: OwnedFd,
    name: String,
    cursor: Cursor,
}

/// One pipe from a rank.
struct Stream {
    /// `None` before the rank starts and after the end of its output.
    source: Option<OwnedFd>,
    sinks: Vec<usize>,
    label: String,
    assembler: Assembler,
    /// When its unfinished line is to be shown.
    due: Option<Instant>,
}

pub struct Forwarder {
    poll: OwnedFd,
    sinks: Vec<Sink>,
    /// Standard output and standard error of rank 0, then of rank 1, and so on.
    streams: Vec<Stream>,
    /// The sink that `mpirun`'s own messages will go to.
    messages: usize,
    timestamps: bool,
    merge: bool,
    shows_prompts: bool,
    /// Streams by their `due`, soonest first. An entry is stale if that has changed since.
    prompts: VecDeque<(Instant, usize)>,
}

impl Forwarder {
    /// Creates the output files, so that one that cannot be written is found before any rank starts.
    pub fn new(plan: &Plan) -> Result<Self> {
        let own = |file: &dyn AsFd, name: &str| {
            let file = file.as_fd().try_clone_to_owned().context(format_args!("cannot use {name}"))?;
            Ok::<_, Failure>(Sink { file, name: name.into(), cursor: Cursor::default() })
        };
        let sinks = vec![own(&io::stdout(), "standard output")?, own(&io::stderr(), "standard error")?];
        let identity = |sink: &Sink| rustix::fs::fstat(&sink.file).ok().map(|stat| (stat.st_dev, stat.st_ino));
        let mut forwarder = Self {
            poll: epoll::create(CreateFlags::CLOEXEC).context("cannot watch the ranks' output")?,
            messages: usize::from(identity(&sinks[0]) != identity(&sinks[1])),
            sinks,
            streams: Vec::new(),
            timestamps: plan.output.timestamps,
            merge: plan.output.merge,
            shows_prompts: plan.ranks.len() == 1 || io::stdin().is_terminal() || io::stdout().is_terminal(),
            prompts: VecDeque::new(),
        };
        let (job, mut files) = (format!("mpirun-{}", std::process::id()), HashMap::new());
        for rank in 0..plan.ranks.len() as u32 {
            for channel in [Channel::Stdout, Channel::Stderr] {
                forwarder.add_stream(&plan.output, &job, rank, channel, &mut files)?;
            }
        }
        Ok(forwarder)
    }

    fn add_stream(
        &mut self,
        options: &OutputOptions,
        job: &str,
        rank: u32,
        channel: Channel,
        files: &mut HashMap<PathBuf, usize>,
    ) -> Result<()> {
        let mut sinks = Vec::new();
        for destination in options.destinations(job, rank, channel) {
            sinks.push(match destination {
                None if channel == Channel::Stdout => 0,
                None => self.messages,
                Some(path) if files.contains_key(&path) => files[&path],
                Some(path) => {
                    let file = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(&path));
                    let name = path.display().to_string();
                    let file = file.context(format_args!("cannot create the output file {name}"))?.into();
                    self.sinks.push(Sink { file, name, cursor: Cursor::default() });
                    *files.entry(path).or_insert(self.sinks.len() - 1)
                }
            });
        }
        let label = expand(&options.label, rank, channel);
        self.streams.push(Stream { source: None, sinks, label, assembler: Assembler::default(), due: None });
        Ok(())
    }

    /// Gives a rank's standard output and standard error.
    pub fn connect(&mut self, rank: u32) -> io::Result<[OwnedFd; 2]> {
        let first = 2 * rank as usize;
        let (out, error) = (&self.streams[first], &self.streams[first + 1]);
        // Where both go the same way, one pipe keeps them in the order that they were written.
        let shared = self.merge || (out.sinks == error.sinks && out.label == error.label);
        let stdout = self.open(first)?;
        let stderr = if shared { stdout.try_clone()? } else { self.open(first + 1)? };
        Ok([stdout, stderr])
    }

    fn open(&mut self, index: usize) -> io::Result<OwnedFd> {
        let stream = &mut self.streams[index];
        let (source, input) = match terminal_like(&self.sinks[stream.sinks[0]].file) {
            Ok(ends) => ends,
            Err(_) => rustix::pipe::pipe_with(PipeFlags::CLOEXEC)?,
        };
        epoll::add(&self.poll, &source, EventData::new_u64(index as u64), EventFlags::IN)?;
        stream.source = Some(source);
        Ok(input)
    }

    /// Copies until every stream has ended, or until `stop` is readable and nothing more has been written.
    /// Gives whether `mpirun`'s own messages would start in the middle of a line.
    pub fn run(&mut self, stop: &UnixStream) -> Result<bool> {
        const WATCHING: &str = "cannot watch the ranks' output";
        epoll::add(&self.poll, stop, EventData::new_u64(STOP), EventFlags::IN).context(WATCHING)?;
        let mut open = self.streams.iter().filter(|stream| stream.source.is_some()).count();
        let (mut ready, mut chunk) = (Vec::with_capacity(64), vec![0; 64 << 10]);
        while open > 0 {
            let wait = self.prompts.front().map(|(due, _)| due.saturating_duration_since(Instant::now()));
            let wait = wait.and_then(|wait| Timespec::try_from(wait).ok());
            ready.clear();
            rustix::io::retry_on_intr(|| {
                epoll::wait(&self.poll, rustix::buffer::spare_capacity(&mut ready), wait.as_ref())
            })
            .context(WATCHING)?;
            let streams = || ready.iter().map(|event| event.data.u64()).filter(|&token| token != STOP);
            if !ready.is_empty() && streams().next().is_none() {
                break;
            }
            for index in streams() {
                open -= usize::from(!self.copy(index as usize, &mut chunk)?);
            }
            self.show_prompts()?;
        }
        (0..self.streams.len()).try_for_each(|index| self.release(index))?;
        Ok(self.sinks[self.messages].cursor.is_mid_line())
    }

    /// Whether the stream goes on.
    fn copy(&mut self, index: usize, chunk: &mut [u8]) -> Result<bool> {
        let stream = &mut self.streams[index];
        let source = stream.source.as_ref().expect("a stream that has ended is not watched");
        // A terminal reports its end as an error.
        let Ok(count @ 1..) = rustix::io::retry_on_intr(|| rustix::io::read(source, &mut *chunk)) else {
            stream.source = None;
            return self.release(index).map(|()| false);
        };
        let text = stream.assembler.push(&chunk[..count]);
        if !text.is_empty() {
            stream.due = None;
        }
        if self.shows_prompts && stream.assembler.is_holding() && stream.due.is_none() {
            self.prompts.push_back((*stream.due.insert(Instant::now() + PROMPT_DELAY), index));
        }
        self.write(index, &text).map(|()| true)
    }

    fn show_prompts(&mut self) -> Result<()> {
        while let Some((due, index)) = self.prompts.pop_front_if(|(due, _)| *due <= Instant::now()) {
            let stream = &mut self.streams[index];
            // A stream with more to read is not waiting at a prompt, however long a slow reader has held it up.
            if stream.due.take_if(|current| *current == due).is_some() && !stream.has_more() {
                self.release(index)?;
            }
        }
        Ok(())
    }

    fn release(&mut self, index: usize) -> Result<()> {
        let text = self.streams[index].assembler.release();
        self.write(index, &text)
    }

    fn write(&mut self, index: usize, text: &[u8]) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        let stream = &self.streams[index];
        let label = match self.timestamps {
            true => &format!("[{}] {}", humantime::format_rfc3339_millis(SystemTime::now()), stream.label),
            false => &stream.label,
        };
        stream.sinks.iter().try_for_each(|&sink| {
            let sink = &mut self.sinks[sink];
            match write_all(&sink.file, &sink.cursor.compose(index, label, text)) {
                Err(Errno::PIPE) => Err(Failure::by_signal(libc::SIGPIPE)),
                written => written.context(format_args!("cannot write the job's output to {}", sink.name)),
            }
        })
    }
}

impl Stream {
    fn has_more(&self) -> bool {
        self.source.as_ref().is_some_and(|source| rustix::io::ioctl_fionread(source).is_ok_and(|bytes| bytes > 0))
    }
}

/// Also waits for a file that another program has made nonblocking.
fn write_all(file: &OwnedFd, mut bytes: &[u8]) -> rustix::io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(file, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::AGAIN | Errno::INTR) => {
                rustix::io::retry_on_intr(|| rustix::event::poll(&mut [PollFd::new(file, PollFlags::OUT)], None))?;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// The reading and writing ends of a new terminal, if `sink` is one: a rank then buffers as it would without `mpirun`.
fn terminal_like(sink: &OwnedFd) -> rustix::io::Result<(OwnedFd, OwnedFd)> {
    let size = termios::tcgetwinsize(sink)?;
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let source = pty::openpt(flags)?;
    pty::unlockpt(&source)?;
    let input = pty::ioctl_tiocgptpeer(&source, flags)?;
    let mut modes = termios::tcgetattr(&input)?;
    modes.output_modes.remove(OutputModes::OPOST);
    termios::tcsetattr(&input, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&input, size)?;
    Ok((source, input))
}
