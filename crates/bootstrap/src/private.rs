//! The `mpirun` that a process starts for itself, when it needs one and was not started by one.
//!
//! That `mpirun`'s only rank is a stand-in, which hands its ticket to this process and exits when this process does.
//! Its standard input is a socket, on which it writes the ticket and reads whether MPI is in use.

use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use crate::own::Connection;
use crate::protocol::{self, Reply, STAND_IN_ROLE, Ticket};
use crate::{Error, Result, stdio};

pub(crate) struct PrivateLauncher {
    pub connection: Connection,
    stand_in: UnixStream,
}

impl PrivateLauncher {
    pub fn start() -> Result<Self> {
        let prefix = volley_params::library_prefix();
        let program = prefix.map_or("volley".into(), |prefix| prefix.join("bin/volley"));
        let start = || {
            let (stand_in, theirs) = UnixStream::pair()?;
            let mut mpirun = Command::new(&program)
                .args(["mpirun", "-n", "1", "--host", "localhost", "--bind-to", "none", "--timeout", "0"])
                .args(["-usize", &crate::topology::usable_cpus().to_string()])
                .args([program.as_os_str(), STAND_IN_ROLE.as_ref()])
                .stdin(OwnedFd::from(theirs))
                .spawn()?;
            let mut line = String::new();
            BufReader::new(&stand_in).read_line(&mut line)?;
            let opened = Ticket::from_text(line.trim_end()).map(Connection::open).transpose()?;
            let Some((connection, Reply::Welcome(_))) = opened else {
                drop(stand_in);
                return Err(io::Error::other(format!("it ended ({})", mpirun.wait()?)));
            };
            // It ends before this process only when something that it started has failed, and has then said why.
            let watch = move || {
                stdio::exit_now(crate::failure_status(mpirun.wait().ok().and_then(|end| end.code()).unwrap_or(1)))
            };
            stdio::without_signals(|| std::thread::Builder::new().name("volley-mpirun".into()).spawn::<_, ()>(watch))?;
            Ok(Self { connection, stand_in })
        };
        let launcher =
            start().map_err(|error| Error::Declined(format!("cannot start {}: {error}", program.display())))?;
        launcher.set_active(true);
        Ok(launcher)
    }

    /// If this process ends while it is active, so does all that it has spawned.
    pub fn set_active(&self, active: bool) {
        // If the stand-in is gone, this process is about to be.
        let _ = protocol::send_bytes(&self.stand_in, &[active.into()]);
    }
}
