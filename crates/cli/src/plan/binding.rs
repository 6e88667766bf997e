//! Which CPUs each rank of a node runs on. Nothing here touches the system.

use volley_bootstrap::topology::{CpuSet, Level, format_cpu_list};

use super::Parsed;
use super::machine::{self, Seat};
use super::policy::{Binding, Mapping, Policy};

/// A node's cores, narrowed and counted as a policy asks.
pub struct Binder<'a> {
    policy: &'a Policy,
    seats: Vec<Seat>,
    /// How many CPUs the job can keep busy at once.
    usable_cpus: u32,
}

#[derive(Debug, Default)]
pub struct Bindings {
    /// For each rank. Empty if the ranks are not bound.
    pub cpus: Vec<CpuSet>,
    /// The first CPU of each seat that the job has to itself.
    pub claimed: Vec<u32>,
}

/// A rank's CPUs, and the seats in them that it needs to itself: one out of each list.
struct Share {
    cpus: CpuSet,
    needs: Vec<Vec<u32>>,
}

impl<'a> Binder<'a> {
    pub fn new(policy: &'a Policy, mut seats: Vec<Seat>, usable_cpus: u32) -> Parsed<Self> {
        if policy.threads_as_cores
            || policy.binding == Some(Binding::To(Level::HwThread))
            || policy.mapping.is_some_and(|mapping| mapping.object == Some(Level::HwThread))
        {
            seats = seats.iter().flat_map(Seat::threads).collect();
        }
        if let Some(numbers) = &policy.only_cores {
            seats = select(&seats.iter().collect::<Vec<_>>(), numbers)?.into_iter().cloned().collect();
        }
        let usable_cpus = usable_cpus.min(machine::cpus(&seats).len() as u32);
        Ok(Self { policy, seats, usable_cpus })
    }

    pub fn seats(&self) -> &[Seat] {
        &self.seats
    }

    pub fn is_crowded(&self, ranks: u32) -> bool {
        ranks > self.usable_cpus
    }

    /// How many ranks fill the node.
    pub fn slots(&self) -> u32 {
        ((self.seats.len() as u32).min(self.usable_cpus) / self.policy.cores_per_rank.unwrap_or(1)).max(1)
    }

    /// How many ranks a mapping of so many to each object makes.
    pub fn ranks_of_pattern(&self) -> Option<u32> {
        let Mapping { object, ranks_per_object } = self.policy.mapping?;
        Some(ranks_per_object?.saturating_mul(machine::objects(&self.seats, object).len() as u32))
    }

    /// Places `ranks` ranks, on seats that `claim` grants as far as there are enough.
    pub fn bind(&self, ranks: u32, mut claim: impl FnMut(u32) -> bool) -> Parsed<Bindings> {
        let (policy, all_cpus) = (self.policy, machine::cpus(&self.seats));
        let unclaimed = |cpus| Bindings { cpus, claimed: Vec::new() };
        let unbound = || unclaimed(vec![all_cpus.clone(); policy.only_cores.as_ref().map_or(0, |_| ranks as usize)]);
        match &policy.binding {
            Some(Binding::Unbound) => return Ok(unbound()),
            Some(Binding::Listed(sets)) => {
                return match sets.iter().flatten().find(|cpu| !all_cpus.contains(cpu)) {
                    Some(cpu) => Err(format!("CPU {cpu} is not among those allowed ({})", format_cpu_list(&all_cpus))),
                    None => Ok(unclaimed(sets.iter().cycle().take(ranks as usize).cloned().collect())),
                };
            }
            _ if self.is_crowded(ranks) && !policy.bind_when_crowded => return Ok(unbound()),
            _ => {}
        }

        let is_even_split = policy.binding.is_none()
            && policy.cores_per_rank.is_none()
            && policy.mapping.is_none_or(|mapping| mapping.object.is_none());
        let mut free = self.seats.clone();
        if is_even_split && ranks as usize > free.len() {
            free = free.iter().flat_map(Seat::threads).collect();
        }
        let needed = ranks as usize * policy.cores_per_rank.unwrap_or(1) as usize;
        if let Some(each) = policy.cores_per_rank.filter(|_| needed > free.len() && !policy.bind_when_crowded) {
            let cure = "ask for fewer, or add --bind-to core:overload-allowed";
            return Err(format!("{ranks} ranks of {each} cores need {needed}, and there are {}; {cure}", free.len()));
        }

        // Each round either succeeds, or learns of seats that other jobs have.
        while needed <= free.len() {
            let shares = if is_even_split { split_evenly(&free, ranks as usize, 0) } else { self.deal(&free, ranks) };
            let (mut claimed, mut taken) = (Vec::new(), CpuSet::new());
            for choices in shares.iter().flat_map(|share| &share.needs) {
                match choices.iter().find(|&&cpu| claim(cpu)) {
                    Some(&cpu) => claimed.push(cpu),
                    None => taken.extend(choices),
                }
            }
            if taken.is_empty() {
                return Ok(Bindings { cpus: shares.into_iter().map(|share| share.cpus).collect(), claimed });
            }
            free.retain(|seat| !taken.contains(&seat.first_cpu()));
        }
        // The machine is full. The kernel spreads the load best, unless the user has said what to do.
        Ok(match is_even_split {
            true => unbound(),
            false => unclaimed(self.deal(&self.seats, ranks).into_iter().map(|share| share.cpus).collect()),
        })
    }

    /// Maps ranks to objects, gives each the next seats of its object, and binds it to what surrounds them.
    fn deal(&self, seats: &[Seat], ranks: u32) -> Vec<Share> {
        let policy = self.policy;
        let mapped = policy.mapping.and_then(|mapping| mapping.object);
        let bound = match policy.binding {
            Some(Binding::To(level)) => Some(level),
            _ => mapped.filter(|_| policy.cores_per_rank.is_none()),
        };
        let each = policy.cores_per_rank.unwrap_or(1) as usize;
        let in_a_row = policy.mapping.and_then(|mapping| mapping.ranks_per_object);
        // A rank of several cores does not fit in one core, so it takes consecutive ones of the node.
        let object = policy.mapping.map_or(bound, |_| mapped);
        let mut objects = machine::objects(seats, object);
        if objects.iter().all(|seats| seats.len() < each) {
            objects = machine::objects(seats, None);
        }

        let mut used = vec![0; objects.len()];
        let mut turn = 0;
        let mut dealt = Vec::new();
        for rank in 0..ranks {
            let with_room = (turn..turn + objects.len())
                .map(|at| at % objects.len())
                .find(|&at| used[at] + each <= objects[at].len());
            let at = in_a_row.map_or(with_room.unwrap_or(turn), |row| (rank / row) as usize) % objects.len();
            let own: Vec<&Seat> =
                (used[at]..used[at] + each).map(|seat| objects[at][seat % objects[at].len()]).collect();
            (used[at], turn) = (used[at] + each, at + 1);
            dealt.push((at, own));
        }
        if policy.fill {
            dealt.sort_by_key(|&(object, _)| object);
        }

        let share = |(_, own): (usize, Vec<&Seat>)| {
            // With threads counted as cores, "core" means a thread here too.
            let cpus = match bound.filter(|&level| !(level == Level::Core && policy.threads_as_cores)) {
                Some(level) => machine::cpus(
                    self.seats.iter().filter(|seat| own.iter().any(|o| o.object(level) == seat.object(level))),
                ),
                None => machine::cpus(own.iter().copied()),
            };
            Share { cpus, needs: own.iter().map(|seat| vec![seat.first_cpu()]).collect() }
        };
        dealt.into_iter().map(share).collect()
    }
}

/// The seats with these numbers, counted from 0.
pub fn select<'a>(seats: &[&'a Seat], numbers: &CpuSet) -> Parsed<Vec<&'a Seat>> {
    let missing = |number| format!("there is no core {number}; those allowed are numbered 0 to {}", seats.len() - 1);
    numbers.iter().map(|&number| seats.get(number as usize).copied().ok_or_else(|| missing(number))).collect()
}

/// Splits `seats` among at most as many ranks, so that a rank has either whole objects of a level, or a part of one.
fn split_evenly(seats: &[Seat], ranks: usize, depth: usize) -> Vec<Share> {
    let share =
        |seats: &[Seat]| Share { cpus: machine::cpus(seats), needs: vec![seats.iter().map(Seat::first_cpu).collect()] };
    if ranks == 1 {
        return vec![share(seats)];
    }
    let objects: Vec<_> = seats.chunk_by(|a, b| a.object_at(depth) == b.object_at(depth)).collect();
    if ranks < objects.len() {
        let run = |rank: usize| objects[rank * objects.len() / ranks..(rank + 1) * objects.len() / ranks].concat();
        return (0..ranks).map(|rank| share(&run(rank))).collect();
    }
    // Each further rank goes where it leaves the largest shares, which is never an object that is full.
    let mut counts = vec![1; objects.len()];
    for _ in objects.len()..ranks {
        let share_after = |at: usize, other: usize| objects[at].len() * (counts[other] + 1);
        let best = (0..objects.len()).min_by(|&a, &b| share_after(b, a).cmp(&share_after(a, b)));
        counts[best.expect("there is a seat for each rank")] += 1;
    }
    objects.iter().zip(counts).flat_map(|(seats, ranks)| split_evenly(seats, ranks, depth + 1)).collect()
}

#[cfg(test)]
#[path = "binding_tests.rs"]
mod tests;
