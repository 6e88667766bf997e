//! Decides where each rank's output goes, and hands it to the writing thread.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;

use rustix::event::PollFlags;

use super::sinks::{Route, Task, Writer};
use crate::failure::{Context, Result};
use crate::plan::MappedJob;
use crate::plan::hosts::{HostId, Hosts};
use crate::plan::output::{Channel, Origin, OutputOptions};
use crate::run::messages::Wiring;
use crate::run::site::Watch;

/// The stream of `mpirun`'s own words.
const NOTICES: usize = 0;

pub struct Printer {
    options: OutputOptions,
    /// `None` once all has been handed over.
    tasks: Option<Sender<Task>>,
    /// The thread starts with the first output, so a quiet job has none.
    unstarted: Option<Receiver<Task>>,
    /// The thread, and a socket that closes when it returns.
    writer: Option<(JoinHandle<Result<bool>>, UnixStream)>,
    /// The size of each sink that is a terminal.
    sinks: Vec<Option<[u16; 2]>>,
    files: HashMap<PathBuf, usize>,
    /// The sink that `mpirun`'s own messages go to.
    messages: usize,
    next_stream: usize,
    /// Whether such a message would start in the middle of a line.
    pub is_mid_line: bool,
}

/// The streams of one job.
#[derive(Clone, Copy)]
pub struct Streams {
    first: usize,
    pub wiring: Wiring,
}

impl Streams {
    pub fn per_rank(&self) -> usize {
        if self.wiring.shared { 1 } else { 2 }
    }

    pub fn of(&self, rank: u32, channel: Channel) -> usize {
        self.first + 2 * rank as usize + channel as usize
    }
}

impl Printer {
    pub fn new(options: OutputOptions) -> Result<Self> {
        let identity = |file: &dyn AsFd| rustix::fs::fstat(file).ok().map(|stat| (stat.st_dev, stat.st_ino));
        let (tasks, unstarted) = mpsc::channel();
        let mut printer = Self {
            options,
            tasks: Some(tasks),
            unstarted: Some(unstarted),
            writer: None,
            sinks: Vec::new(),
            files: HashMap::new(),
            messages: usize::from(identity(&io::stdout()) != identity(&io::stderr())),
            next_stream: NOTICES + 1,
            is_mid_line: false,
        };
        for (file, name) in [(io::stdout().as_fd(), "standard output"), (io::stderr().as_fd(), "standard error")] {
            printer.add_sink(file.try_clone_to_owned().context(format_args!("cannot use {name}"))?, name.into());
        }
        let route = Route {
            host: None,
            sinks: vec![printer.messages],
            label: String::new(),
            timestamps: false,
            shows_prompts: false,
        };
        printer.send(Task::AddStream(NOTICES, route));
        Ok(printer)
    }

    fn send(&self, task: Task) {
        // A writer that has failed says so itself.
        let _ = self.tasks.as_ref().map(|tasks| tasks.send(task));
    }

    fn add_sink(&mut self, file: OwnedFd, name: String) -> usize {
        self.sinks.push(rustix::termios::tcgetwinsize(&file).ok().map(|size| [size.ws_row, size.ws_col]));
        self.send(Task::AddSink(file, name));
        self.sinks.len() - 1
    }

    fn sink(&mut self, destination: Option<PathBuf>, channel: Channel) -> Result<usize> {
        let Some(path) = destination else { return Ok(if channel == Channel::Stdout { 0 } else { self.messages }) };
        if let Some(&sink) = self.files.get(&path) {
            return Ok(sink);
        }
        let name = path.display().to_string();
        let file = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(&path));
        let sink = self.add_sink(file.context(format_args!("cannot create the output file {name}"))?.into(), name);
        Ok(*self.files.entry(path).or_insert(sink))
    }

    /// Creates the job's output files, so that one that cannot be written is found before any rank starts.
    pub fn add_job(&mut self, number: u32, job: &MappedJob, hosts: &Hosts) -> Result<Streams> {
        let shows_prompts = job.places.len() == 1 || io::stdin().is_terminal() || io::stdout().is_terminal();
        let mut streams = None;
        for (rank, place) in (0..).zip(&job.places) {
            let mut route = |channel| {
                let origin = Origin { job: number, rank, host: hosts.name(place.host), node: place.host, channel };
                let sinks =
                    self.options.destinations(&origin).into_iter().map(|destination| self.sink(destination, channel));
                let (sinks, label) = (sinks.collect::<Result<_>>()?, origin.expand(&self.options.label));
                Result::<_>::Ok(Route {
                    host: Some(place.host),
                    sinks,
                    label,
                    timestamps: self.options.timestamps,
                    shows_prompts,
                })
            };
            let routes @ [out, error] = &[route(Channel::Stdout)?, route(Channel::Stderr)?];
            let streams = streams.get_or_insert_with(|| {
                let shared = self.options.merge || (out.sinks == error.sinks && out.label == error.label);
                let terminals = [out, error].map(|route| self.sinks[route.sinks[0]]);
                Streams { first: self.next_stream, wiring: Wiring { shared, terminals } }
            });
            for (channel, route) in [Channel::Stdout, Channel::Stderr].into_iter().zip(routes).take(streams.per_rank())
            {
                self.send(Task::AddStream(streams.of(rank, channel), route.clone()));
            }
        }
        self.next_stream += 2 * job.places.len();
        Ok(streams.expect("a job has a rank"))
    }

    /// An empty text ends the stream.
    pub fn write(&mut self, stream: usize, text: Vec<u8>) -> Result<()> {
        if let Some(tasks) = self.unstarted.take_if(|_| !text.is_empty()) {
            let ((ours, theirs), messages) = (UnixStream::pair().context("cannot make a socket")?, self.messages);
            let thread = std::thread::Builder::new().spawn(move || Writer::default().run(&tasks, &theirs, messages));
            self.writer = Some((thread.context("cannot start a thread")?, ours));
        }
        self.send(Task::Write(stream, text));
        Ok(())
    }

    pub fn notice(&mut self, line: String) -> Result<()> {
        self.write(NOTICES, line.into())
    }

    pub fn file(&self) -> Watch<'_> {
        self.writer.as_ref().map(|(_, socket)| (socket.as_fd(), PollFlags::IN))
    }

    /// When [`file`](Self::file) is ready: gives a host and how much of its window is free again, or the thread's end.
    pub fn serve(&mut self) -> Result<Option<(HostId, u32)>> {
        let mut credit = [[0; 4]; 2];
        if self.writer.as_mut().is_some_and(|(_, socket)| socket.read_exact(credit.as_flattened_mut()).is_ok()) {
            return Ok(Some(credit.map(u32::from_ne_bytes).into()));
        }
        let Some((thread, _)) = self.writer.take() else { return Ok(None) };
        self.is_mid_line = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(None)
    }

    /// Lets the thread end when it has written all.
    pub fn close(&mut self) {
        self.tasks = None;
    }

    pub fn has_ended(&self) -> bool {
        self.writer.is_none()
    }
}
