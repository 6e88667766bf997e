//! How jobs on one machine keep off each other's cores.
//!
//! A job claims a CPU by binding an abstract socket that is named after it. The kernel gives a name to one owner at
//! a time, and frees it however the owner ends, so there is no lock and nothing to clean up. The sockets never listen.

use std::collections::HashMap;
use std::os::fd::OwnedFd;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

#[derive(Default)]
pub struct Claims(HashMap<u32, OwnedFd>);

impl Claims {
    /// Claims `cpu` unless another job has it. Claims are advice, so any other obstacle counts as success.
    pub fn take(&mut self, cpu: u32) -> bool {
        if self.0.contains_key(&cpu) {
            return true;
        }
        let bind = || {
            let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
            rustix::net::bind(&socket, &SocketAddrUnix::new_abstract_name(format!("volley-cpu-{cpu}").as_bytes())?)?;
            Ok(socket)
        };
        bind().map(|socket| self.0.insert(cpu, socket)).err() != Some(Errno::ADDRINUSE)
    }

    pub fn keep_only(&mut self, cpus: &[u32]) {
        self.0.retain(|cpu, _| cpus.contains(cpu));
    }
}
