//! Where a process listens, and which of its addresses are worth trying from here.

use std::cmp::Reverse;
use std::io;
use std::net::{IpAddr, Ipv6Addr};

use ipnet::IpNet;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

/// With these, a card fits the record that launchers keep for a rank.
const MOST_ADDRESSES: usize = 11;
const LONGEST_HOST_NAME: usize = 64;

/// A listener's port and addresses. Any bytes are a card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Card {
    port: [u8; 4],
    host: [u8; LONGEST_HOST_NAME],
    /// IPv4 addresses are mapped. Unused places are zero.
    addresses: [[u8; 16]; MOST_ADDRESSES],
}

impl Card {
    /// Keeps as much of the name, and as many of the addresses, as fit.
    pub fn new(host: &[u8], port: u16, addresses: impl IntoIterator<Item = IpAddr>) -> Self {
        let mut card = Card { port: u32::from(port).to_le_bytes(), ..Card::new_zeroed() };
        card.host.iter_mut().zip(host).for_each(|(place, &byte)| *place = byte);
        card.addresses.iter_mut().zip(addresses).for_each(|(place, address)| *place = as_v6(address).octets());
        card
    }

    pub fn port(&self) -> u16 {
        u32::from_le_bytes(self.port) as u16
    }

    /// For messages only: host names are never resolved.
    pub fn host(&self) -> String {
        String::from_utf8_lossy(&self.host).trim_end_matches('\0').into()
    }

    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> + Clone {
        let all = self.addresses.iter().map(|&octets| Ipv6Addr::from(octets).to_canonical());
        all.filter(|address| !address.is_unspecified())
    }
}

fn as_v6(address: IpAddr) -> Ipv6Addr {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => address,
    }
}

/// One address of one of this host's interfaces.
#[derive(Clone, Debug)]
struct Interface {
    name: String,
    net: IpNet,
    has_carrier: bool,
}

impl Interface {
    /// Whether a list of interface names and subnets has it.
    fn is_in(&self, list: &str) -> io::Result<bool> {
        let mut found = false;
        for item in list.split(',').map(str::trim) {
            found |= match item.parse::<IpNet>() {
                Ok(net) => net.contains(&self.net.addr()),
                Err(_) if item.contains('/') => {
                    return Err(io::Error::other(format!("'{item}' is not a subnet such as 10.1.0.0/16")));
                }
                Err(_) => item == self.name || item.parse() == Ok(self.net.addr()),
            };
        }
        Ok(found)
    }
}

/// This host's addresses.
#[derive(Clone, Debug)]
pub(super) struct Interfaces(Vec<Interface>);

impl Interfaces {
    pub fn of_this_host() -> io::Result<Self> {
        let describe = |found: if_addrs::Interface| {
            let prefix = match &found.addr {
                if_addrs::IfAddr::V4(address) => address.prefixlen,
                if_addrs::IfAddr::V6(address) => address.prefixlen,
            };
            let net = IpNet::new(found.ip(), prefix).ok()?;
            Some(Interface { has_carrier: found.is_oper_up(), name: found.name, net })
        };
        Ok(Interfaces(if_addrs::get_if_addrs()?.into_iter().filter_map(describe).collect()))
    }

    /// The addresses to offer, best first, since a card may not hold them all. Empty lists allow everything.
    pub fn offer(&self, include: &str, exclude: &str) -> io::Result<Vec<IpAddr>> {
        let mut allowed = Vec::new();
        for interface in &self.0 {
            if (include.is_empty() || interface.is_in(include)?) && !interface.is_in(exclude)? {
                allowed.push(interface);
            }
        }
        allowed.sort_by_key(|it| (!it.net.addr().is_loopback(), !it.has_carrier, it.net.addr().is_ipv6()));
        let mut addresses: Vec<_> = allowed.iter().map(|interface| interface.net.addr()).collect();
        addresses.dedup_by(|a, b| a.is_loopback() && b.is_loopback());
        if addresses.is_empty() {
            let all: Vec<_> = self.0.iter().map(|Interface { name, net, .. }| format!("{name} {net}")).collect();
            return Err(io::Error::other(if all.is_empty() {
                "no network interface has an address, not even loopback".into()
            } else {
                format!("tcp_if_include and tcp_if_exclude leave none of this host's addresses ({})", all.join(", "))
            }));
        }
        Ok(addresses)
    }

    /// A card's addresses in the order to try them. `proven` is one that has lately led to some other peer.
    ///
    /// An address that this host has too, like a container bridge's, leads back here. So such addresses are tried
    /// only if the card has no other, which is what a card of this very host looks like.
    pub fn routes_to(&self, card: &Card, proven: Option<IpAddr>) -> Vec<IpAddr> {
        let is_own = |address: &IpAddr| address.is_loopback() || self.0.iter().any(|it| it.net.addr() == *address);
        if card.addresses().all(|address| is_own(&address)) {
            return card.addresses().collect();
        }
        let kinship = |a, b| (as_v6(a).to_bits() ^ as_v6(b).to_bits()).leading_zeros();
        let is_on_link = |address| self.0.iter().any(|it| it.has_carrier && it.net.contains(&address));
        let mut routes: Vec<_> = card.addresses().filter(|address| !is_own(address)).collect();
        routes.sort_by_key(|&address| Reverse((proven.map(|proven| kinship(proven, address)), is_on_link(address))));
        routes
    }
}

/// The names and addresses of the interfaces that a listener would offer.
pub fn offered_interfaces(options: &super::Options) -> io::Result<Vec<String>> {
    let all = Interfaces::of_this_host()?;
    let find = |address| all.0.iter().find(|interface| interface.net.addr() == address);
    let offered = all.offer(&options.include, &options.exclude)?.into_iter().take(MOST_ADDRESSES).filter_map(find);
    Ok(offered.map(|Interface { name, net, .. }| format!("{name} {net}")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host() -> Interfaces {
        let table = "eth0 fd00::5/64,docker0 172.17.0.1/16,lo ::1/128,lo 127.0.0.1/8,eth0 10.0.0.5/24,ib0 10.9.0.5/16";
        let interface = |(name, net): (&str, &str)| Interface {
            name: name.into(),
            net: net.parse().unwrap(),
            has_carrier: name != "docker0",
        };
        Interfaces(table.split(',').filter_map(|line| line.split_once(' ')).map(interface).collect())
    }

    fn addresses(text: &str) -> Vec<IpAddr> {
        text.split(' ').map(|word| word.parse().unwrap()).collect()
    }

    #[test]
    fn names_and_subnets_choose_what_is_offered() {
        let offer = |include, exclude| host().offer(include, exclude).map_err(|error| error.to_string());
        assert_eq!(offer("", ""), Ok(addresses("127.0.0.1 10.0.0.5 10.9.0.5 fd00::5 172.17.0.1")));
        assert_eq!(offer("eth0", ""), Ok(addresses("10.0.0.5 fd00::5")));
        assert_eq!(offer("10.9.0.0/16, fd00::/8", ""), Ok(addresses("10.9.0.5 fd00::5")));
        assert_eq!(offer("", "docker0,0.0.0.0/0"), Ok(addresses("::1 fd00::5")));
        assert!(offer("eth7", "").unwrap_err().contains("ib0 10.9.0.5/16"));
        assert!(offer("10.0.0/33", "").unwrap_err().contains("not a subnet"));
    }

    #[test]
    fn an_address_that_both_hosts_have_is_never_dialled() {
        let card = Card::new(b"other", 1, addresses("127.0.0.1 192.168.1.6 172.17.0.1 10.0.0.6 10.9.0.6"));
        assert_eq!(host().routes_to(&card, None), addresses("10.0.0.6 10.9.0.6 192.168.1.6"));
        assert_eq!(host().routes_to(&card, "10.9.0.7".parse().ok())[0], addresses("10.9.0.6")[0]);
    }

    #[test]
    fn a_process_of_this_host_is_dialled_by_loopback() {
        let card = Card::new(b"here", 1, host().offer("", "").unwrap());
        assert!(host().routes_to(&card, "10.9.0.7".parse().ok())[0].is_loopback());
    }
}
