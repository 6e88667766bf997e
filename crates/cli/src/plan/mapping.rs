//! Which host each rank runs on. Nothing here touches the system.

use serde::{Deserialize, Serialize};

use super::MAX_RANKS;
use super::hosts::{Candidate, HEAD, HostId, Hosts};
use super::policy::{Policy, Spread};
use crate::failure::{Failure, Result};

/// What one program asks for.
pub struct Demand {
    pub ranks: Option<u32>,
    /// Empty if any of the job's hosts will do.
    pub hosts: Vec<Candidate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub host: HostId,
    pub appnum: u32,
}

/// What a host has room for.
#[derive(Clone, Copy, Default)]
pub struct Room {
    pub slots: u32,
    /// The ranks that a mapping of so many to each object makes. They replace the slots, and are a limit.
    pub pattern: Option<u32>,
    /// The ranks that are there already.
    pub used: u32,
}

/// A candidate, while one program's ranks are dealt out.
struct Hand {
    host: HostId,
    slots: u32,
    free: u32,
    /// How many more ranks it can take at all.
    allowed: u32,
}

pub struct Mapper<'a> {
    pub hosts: &'a Hosts,
    pub policy: &'a Policy,
    /// By [`HostId`].
    pub rooms: Vec<Room>,
    /// The host of each rank, where a rankfile or `--map-by seq` gives it.
    pub fixed: Option<&'a [HostId]>,
}

impl Mapper<'_> {
    pub fn place(mut self, demands: &[Demand]) -> Result<Vec<Place>> {
        let counts = self.counts(demands);
        let size = counts.iter().copied().fold(0, u32::saturating_add);
        if size > MAX_RANKS {
            return Err(Failure::new(format!("a job can have at most {MAX_RANKS} ranks; give a smaller -n")));
        }
        let mut places = Vec::new();
        for ((appnum, demand), count) in (0..).zip(demands).zip(counts) {
            let hosts = match self.fixed {
                Some(fixed) => fixed.iter().skip(places.len()).take(count as usize).copied().collect(),
                None => self.deal(self.hands(&demand.hosts), count),
            };
            if hosts.len() < count as usize {
                let (what, allowed) = (self.limit_name(), places.len() + hosts.len());
                return Err(Failure::new(format!(
                    "the job has {size} ranks, but {what} allows {allowed}; start fewer, or lift that limit"
                )));
            }
            hosts.iter().for_each(|&host| self.rooms[host as usize].used += 1);
            places.extend(hosts.into_iter().map(|host| Place { host, appnum }));
        }
        Ok(places)
    }

    /// A program without `-n` fills its own hosts, if several have their own, and otherwise shares what the others leave.
    fn counts(&self, demands: &[Demand]) -> Vec<u32> {
        let free = |hosts| self.hands(hosts).iter().map(|hand| hand.free).fold(0, u32::saturating_add);
        let lists_differ = demands.iter().filter(|demand| !demand.hosts.is_empty()).count() > 1;
        let own = |demand| {
            let &Demand { ranks, ref hosts } = demand;
            ranks.or_else(|| (lists_differ && !hosts.is_empty()).then(|| free(hosts).max(1)))
        };
        let counts: Vec<_> = demands.iter().map(own).collect();
        let all = self.fixed.map_or_else(|| free(&[]), |fixed| fixed.len() as u32);
        let left = counts.iter().flatten().fold(all, |left, &count| left.saturating_sub(count));
        let share = (left / counts.iter().filter(|count| count.is_none()).count().max(1) as u32).max(1);
        counts.into_iter().map(|count| count.unwrap_or(share)).collect()
    }

    fn hands(&self, own: &[Candidate]) -> Vec<Hand> {
        let any = self.hosts.listed.iter().map(|&host| (host, None)).filter(|_| own.is_empty());
        let hand = |(host, share): Candidate| {
            let Room { slots, pattern, used } = self.rooms[host as usize];
            let limits = [
                pattern,
                self.hosts.all[host as usize].max_slots,
                self.policy.refuse_oversubscription.then_some(slots),
            ];
            let allowed = limits.into_iter().flatten().min().unwrap_or(u32::MAX).saturating_sub(used);
            // `-ppn` and `ppr` replace the counts of a list.
            let share = share.filter(|_| pattern.is_none() && !self.hosts.wraps).unwrap_or(u32::MAX);
            let slots = pattern.unwrap_or(slots);
            Hand { host, slots: slots.min(share), free: slots.saturating_sub(used).min(share).min(allowed), allowed }
        };
        own.iter().copied().chain(any).filter(|&(host, _)| !(self.policy.no_local && host == HEAD)).map(hand).collect()
    }

    /// The hosts of up to `count` ranks, in the order of the ranks.
    fn deal(&self, mut hands: Vec<Hand>, count: u32) -> Vec<HostId> {
        let by_node = self.policy.spread == Spread::Node;
        let wraps = self.hosts.wraps && !by_node;
        // The candidate of each rank, and how many it had before.
        let (mut dealt, mut held) = (Vec::new(), vec![0; hands.len()]);
        for is_past_slots in [false, true] {
            let room = |hand: &Hand| if is_past_slots { hand.allowed } else { hand.free };
            let mut open: Vec<_> = (0..hands.len()).collect();
            while !open.is_empty() && dealt.len() < count as usize {
                open.retain(|&index| {
                    let hand = &mut hands[index];
                    let portion = if by_node || (is_past_slots && !wraps) { 1 } else { hand.slots.max(1) };
                    let given = portion.min(room(hand)).min(count - dealt.len() as u32);
                    dealt.extend((held[index]..held[index] + given).map(|before| (index, before)));
                    (held[index], hand.free, hand.allowed) =
                        (held[index] + given, hand.free.saturating_sub(given), hand.allowed - given);
                    given > 0
                });
            }
        }
        match self.policy.interleave {
            None if by_node || wraps => {}
            None | Some(false) => dealt.sort_unstable(),
            Some(true) => dealt.sort_unstable_by_key(|&(index, before)| (before, index)),
        }
        dealt.into_iter().map(|(index, _)| hands[index].host).collect()
    }

    fn limit_name(&self) -> &'static str {
        match self.policy {
            _ if self.fixed.is_some() => "the mapping (seq or the rankfile)",
            _ if self.rooms.iter().any(|room| room.pattern.is_some()) => "the mapping (-N or ppr)",
            Policy { refuse_oversubscription: true, .. } => "NOOVERSUBSCRIBE",
            _ if self.hosts.all.iter().any(|host| host.max_slots.is_some()) => "the hostfile's max_slots",
            _ => "NOLOCAL",
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsString;

    use proptest::prelude::*;

    use crate::plan::{Options, Plan};

    /// The hosts of the ranks, a letter each.
    fn map(line: &str) -> Result<String, String> {
        let words: Vec<_> = line.split(' ').map(OsString::from).collect();
        let Plan { hosts, job, .. } = Plan::new(Options::parse(&words).unwrap()).unwrap();
        let places = job.place(&hosts, job.rooms(&hosts)).map_err(|failure| failure.message)?;
        Ok(places.iter().map(|place| &hosts.name(place.host)[5..]).collect())
    }

    #[test]
    fn ranks_go_where_the_other_launchers_put_them() {
        for (options, expected) in [
            ("", "aabbb"),
            ("-n 3 ", "aab"),
            ("-n 8 ", "aaaabbbb"),
            ("--map-by node ", "ababb"),
            ("-n 4 --map-by node --rank-by slot ", "aabb"),
            ("-n 4 --map-by core:span ", "aabb"),
            ("-n 5 --rank-by node ", "ababb"),
            ("-N 1 ", "ab"),
            ("--map-by ppr:3:node ", "aaabbb"),
            ("-ppn 3 -n 8 ", "aaabbbaa"),
            ("--map-by seq ", "ab"),
            ("-n 1 x : ", "aabbb"),
            ("x : -H host-c,host-a ", "aabbbca"),
        ] {
            assert_eq!(map(&format!("-H host-a:2,host-b:3 {options}x")).unwrap(), expected, "{options}");
        }
        assert!(map("-H host-a:2,host-b:3 --nooversubscribe -n 6 x").unwrap_err().contains("allows 5"));
    }

    proptest! {
        #[test]
        fn no_host_overflows_while_another_has_room(a in 1usize..6, b in 1usize..6, n in 1usize..20, how in "slot|node") {
            let hosts = map(&format!("-H host-a:{a},host-b:{b} --map-by {how} -n {n} x")).unwrap();
            let (on_a, on_b) = (hosts.matches('a').count(), hosts.matches('b').count());
            prop_assert!(on_a + on_b == n && ((on_a <= a && on_b <= b) || (on_a >= a && on_b >= b)));
        }
    }
}
