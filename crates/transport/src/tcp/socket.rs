//! Making and inspecting sockets. All of them are nonblocking, and none is inherited by other programs.

use std::io;
use std::mem::MaybeUninit;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, Timespec, epoll};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);
/// Within a host nothing can be congested, and a congestion control that paces, such as BBR, only adds timers. Linux
/// goes on pacing a connection that has once had it, so every socket begins with this one.
const UNPACED: &str = "reno";
static SYSTEMS_CONTROL: OnceLock<Result<String, Errno>> = OnceLock::new();

/// The usual soft limit of 1024 descriptors is raised only when a job really has that many peers.
fn with_room<T>(open: impl Fn() -> Result<T, Errno>) -> Result<T, Errno> {
    match open() {
        Err(Errno::MFILE) => {
            let limit = getrlimit(Resource::Nofile);
            setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).map_err(|_| Errno::MFILE)?;
            open()
        }
        result => result,
    }
}

fn new_socket(address: IpAddr) -> Result<OwnedFd, Errno> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let socket = with_room(|| net::socket_with(family, SocketType::STREAM, FLAGS, None))?;
    if SYSTEMS_CONTROL.get_or_init(|| sockopt::tcp_congestion(&socket)).is_ok() {
        // It is only slower if this is refused.
        let _ = sockopt::set_tcp_congestion(&socket, UNPACED);
    }
    Ok(socket)
}

/// One socket for all of `addresses`, on the first free port of `ports`. Port 0 lets the kernel choose.
pub fn listen(addresses: &[IpAddr], ports: RangeInclusive<u16>) -> io::Result<OwnedFd> {
    let address = match addresses {
        [only] => *only,
        _ if addresses.iter().all(IpAddr::is_ipv4) => Ipv4Addr::UNSPECIFIED.into(),
        _ => Ipv6Addr::UNSPECIFIED.into(),
    };
    for port in ports.clone() {
        let socket = new_socket(address)?;
        sockopt::set_socket_reuseaddr(&socket, true)?;
        if address.is_ipv6() {
            sockopt::set_ipv6_v6only(&socket, false)?;
        }
        match net::bind(&socket, &SocketAddr::new(address, port)).and_then(|()| net::listen(&socket, i32::MAX)) {
            Err(Errno::ADDRINUSE | Errno::ACCESS) => {}
            result => return Ok(result.map(|()| socket)?),
        }
    }
    let (first, last) = ports.into_inner();
    Err(io::Error::other(format!("none of the ports {first} to {last} is free, and each rank needs one")))
}

pub fn accept(listener: &OwnedFd) -> Result<OwnedFd, Errno> {
    with_room(|| net::accept_with(listener, FLAGS))
}

/// The socket becomes writable when the outcome is known.
pub fn begin_connecting(address: SocketAddr) -> Result<OwnedFd, Errno> {
    let socket = new_socket(address.ip())?;
    match net::connect(&socket, &address) {
        Ok(()) | Err(Errno::INPROGRESS) => Ok(socket),
        Err(error) => Err(error),
    }
}

pub fn local_address(socket: &OwnedFd) -> io::Result<SocketAddr> {
    let address = SocketAddr::try_from(net::getsockname(socket)?)?;
    Ok(SocketAddr::new(address.ip().to_canonical(), address.port()))
}

/// Makes writes leave at once, and has the kernel probe an idle connection several times within `timeout`.
pub fn tune(socket: &OwnedFd, timeout: Duration) -> io::Result<()> {
    let share = |parts| (timeout / parts).clamp(Duration::from_secs(1), Duration::from_secs(3600));
    sockopt::set_tcp_nodelay(socket, true)?;
    sockopt::set_tcp_keepidle(socket, share(3))?;
    sockopt::set_tcp_keepintvl(socket, share(6))?;
    sockopt::set_socket_keepalive(socket, true)?;
    Ok(())
}

/// Between hosts the administrator's congestion control stands: the route's if it has one, or else the system's.
pub fn restore_control_unless_local(socket: &OwnedFd) {
    let other = net::getpeername(socket).ok().flatten().and_then(|address| SocketAddr::try_from(address).ok());
    if other.map(|other| other.ip().to_canonical()) != local_address(socket).ok().map(|own| own.ip())
        && sockopt::tcp_congestion(socket).is_ok_and(|control| control == UNPACED)
        && let Some(Ok(control)) = SYSTEMS_CONTROL.get()
    {
        let _ = sockopt::set_tcp_congestion(socket, control);
    }
}

/// Has the kernel end a connection whose other host is silent for so long. Zero takes that back.
///
/// This would also end one whose reader is merely stopped, so connections that carry data use [`is_silent`].
pub fn limit_silence(socket: &OwnedFd, timeout: Duration) -> io::Result<()> {
    Ok(sockopt::set_tcp_user_timeout(socket, timeout.as_millis().min(i32::MAX as u128) as u32)?)
}

/// Whether the other host's kernel, which answers whatever its process is doing, has left us unanswered for so long.
pub fn is_silent(socket: &OwnedFd, timeout: Duration) -> bool {
    let mut len = size_of::<libc::tcp_info>() as libc::socklen_t;
    // SAFETY: the structure holds only integers, and the kernel writes at most `len` bytes of it.
    let info = unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        libc::getsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut len);
        info
    };
    let silence = Duration::from_millis(info.tcpi_last_ack_recv.min(info.tcpi_last_data_recv).into());
    silence >= timeout && (info.tcpi_unacked > 0 || info.tcpi_probes > 1)
}

/// Sleeps until one of the descriptors is ready, or `deadline`.
pub fn await_any(watched: &mut [PollFd<'_>], deadline: Option<Instant>) -> io::Result<()> {
    let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    match rustix::event::poll(watched, left.and_then(|left| left.try_into().ok()).as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// The keys and events of the ready members of an epoll set, without waiting.
pub fn ready<'a>(
    epoll: &OwnedFd,
    room: &'a mut [MaybeUninit<epoll::Event>],
) -> impl Iterator<Item = (u64, epoll::EventFlags)> + use<'a> {
    let found = epoll::wait(epoll, room, Some(&Timespec::default()));
    found.into_iter().flat_map(|(events, _)| events).map(|event| (event.data.u64(), event.flags))
}
