//! Writes the ranks' output, on a thread of its own, which is the only one that a slow reader blocks.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::Write;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use rustix::event::PollFlags;
use rustix::io::Errno;

use super::lines::{Assembler, Cursor};
use crate::failure::{Context, Failure, Result};
use crate::plan::hosts::HostId;
use crate::run::messages::{OUTPUT_WINDOW, output_cost};
use crate::run::site;

/// How long an unfinished line, such as a prompt, is held back from somebody who may be waiting for it.
const PROMPT_DELAY: Duration = Duration::from_millis(50);

pub enum Task {
    /// Sinks are numbered in the order that they are added.
    AddSink(OwnedFd, String),
    AddStream(usize, Route),
    /// An empty text ends the stream.
    Write(usize, Vec<u8>),
}

/// Where one stream comes from and goes to.
#[derive(Clone)]
pub struct Route {
    /// `None` for `mpirun`'s own words.
    pub host: Option<HostId>,
    pub sinks: Vec<usize>,
    pub label: String,
    pub timestamps: bool,
    pub shows_prompts: bool,
}

struct Sink {
    file: OwnedFd,
    name: String,
    cursor: Cursor,
}

struct Stream {
    route: Route,
    assembler: Assembler,
    /// When its unfinished line is to be shown.
    due: Option<Duration>,
}

#[derive(Default)]
pub struct Writer {
    sinks: Vec<Sink>,
    streams: BTreeMap<usize, Stream>,
    /// The clock of prompts. It stands still during writes, since the rest of a line may be held up behind them.
    idle_time: Duration,
    /// Streams by their `due`, soonest first. An entry is stale if that has changed since.
    prompts: VecDeque<(Duration, usize)>,
    /// The part of each host's window that has been written, and not given back.
    owed: HashMap<HostId, u32>,
}

impl Writer {
    /// Works until the sender is dropped. Writes a host and an amount to `credits` for each piece of window that is free
    /// again. Gives whether the sink `messages` is left in the middle of a line.
    pub fn run(mut self, tasks: &Receiver<Task>, mut credits: &UnixStream, messages: usize) -> Result<bool> {
        loop {
            let start = Instant::now();
            let task = tasks.recv_timeout(
                self.prompts.front().map_or(Duration::MAX, |(due, _)| due.saturating_sub(self.idle_time)),
            );
            self.idle_time += start.elapsed();
            match task {
                Ok(Task::AddSink(file, name)) => self.sinks.push(Sink { file, name, cursor: Cursor::default() }),
                Ok(Task::AddStream(number, route)) => {
                    drop(self.streams.insert(number, Stream { route, assembler: Assembler::default(), due: None }))
                }
                Ok(Task::Write(number, text)) if text.is_empty() => {
                    self.release(number)?;
                    self.streams.remove(&number);
                }
                Ok(Task::Write(number, text)) => {
                    if let Some(host) = self.copy(number, &text)? {
                        let owed = self.owed.entry(host).or_default();
                        *owed += output_cost(&text);
                        if *owed >= OUTPUT_WINDOW / 4 {
                            // If the supervisor no longer listens, it needs no more output either.
                            let _ =
                                credits.write_all([host, std::mem::take(owed)].map(u32::to_ne_bytes).as_flattened());
                        }
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            self.show_prompts()?;
        }
        self.streams.keys().copied().collect::<Vec<_>>().into_iter().try_for_each(|number| self.release(number))?;
        Ok(self.sinks[messages].cursor.is_mid_line())
    }

    /// Gives the stream's host.
    fn copy(&mut self, number: usize, text: &[u8]) -> Result<Option<HostId>> {
        let Some(stream) = self.streams.get_mut(&number) else { return Ok(None) };
        let (text, host) = (stream.assembler.push(text), stream.route.host);
        if !text.is_empty() {
            stream.due = None;
        }
        if stream.route.shows_prompts && stream.assembler.is_holding() && stream.due.is_none() {
            self.prompts.push_back((*stream.due.insert(self.idle_time + PROMPT_DELAY), number));
        }
        self.write(number, &text).map(|()| host)
    }

    fn show_prompts(&mut self) -> Result<()> {
        while let Some((due, number)) = self.prompts.pop_front_if(|(due, _)| *due <= self.idle_time) {
            if self
                .streams
                .get_mut(&number)
                .is_some_and(|stream| stream.due.take_if(|current| *current == due).is_some())
            {
                self.release(number)?;
            }
        }
        Ok(())
    }

    fn release(&mut self, number: usize) -> Result<()> {
        let text = self.streams.get_mut(&number).map(|stream| stream.assembler.release());
        self.write(number, &text.unwrap_or_default())
    }

    fn write(&mut self, number: usize, text: &[u8]) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        let route = &self.streams[&number].route;
        let label = match route.timestamps {
            true => &format!("[{}] {}", humantime::format_rfc3339_millis(SystemTime::now()), route.label),
            false => &route.label,
        };
        route.sinks.iter().try_for_each(|&sink| {
            let sink = &mut self.sinks[sink];
            match write_all(&sink.file, &sink.cursor.compose(number, label, text)) {
                Err(Errno::PIPE) => Err(Failure::by_signal(libc::SIGPIPE)),
                written => written.context(format_args!("cannot write the job's output to {}", sink.name)),
            }
        })
    }
}

/// Also waits for a file that another program has made nonblocking.
fn write_all(file: &OwnedFd, mut bytes: &[u8]) -> rustix::io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(file, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::AGAIN | Errno::INTR) => drop(site::sleep([Some((file.as_fd(), PollFlags::OUT))], None)?),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
