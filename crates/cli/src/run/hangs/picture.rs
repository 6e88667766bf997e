//! Words a snapshot: what each rank waits for, the cycle that this makes, and the likely cure.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use volley_bootstrap::inquiry::{Need, Ranks, Scope, ScopeId, Started, Wait, Want};

use super::fold::{self, Piece, State};
use super::{Sighting, Snapshot, plain};

const MOST_NEEDS: usize = 3;
const MOST_MISMATCHES: usize = 3;
const LONGEST_CYCLE: usize = 8;

/// Gives a rank's host and process.
pub type Whereabouts<'a> = &'a dyn Fn(u32) -> String;

/// The ranks that a need waits for.
#[derive(Clone, Default)]
struct Awaited {
    ranks: Rc<Ranks>,
    /// For a collective: whether they are known not to have started it.
    are_absent: bool,
}

struct Painter<'a> {
    snapshot: &'a Snapshot,
    started: HashMap<(u32, ScopeId), Started>,
    /// Who waits for a lock.
    applicants: HashSet<(u32, ScopeId, u32)>,
    absentees: HashMap<(ScopeId, Started), Awaited>,
    holders: HashMap<(ScopeId, u32), Awaited>,
}

impl Snapshot {
    /// Whole lines, indented.
    pub fn picture(&self, whereabouts: Whereabouts) -> String {
        let mut painter = Painter::new(self);
        let states: Vec<_> = (0..self.size).flat_map(|rank| painter.states(rank)).collect();
        let mut lines = fold::lines(&states, self.size, whereabouts);
        lines.extend(self.outside_work().into_iter().chain(self.mismatches()).chain(painter.cause()));
        lines.iter().map(|line| format!("  {}\n", plain(line))).collect()
    }

    fn waits(&self, rank: u32) -> &[Wait] {
        self.account(rank).map_or(&[], |account| &account.details.waits)
    }

    fn needs(&self) -> impl Iterator<Item = (u32, &Wait, &Need)> {
        let waits = (0..self.size).flat_map(|rank| self.waits(rank).iter().map(move |wait| (rank, wait)));
        waits.flat_map(|(rank, wait)| wait.needs.iter().map(move |need| (rank, wait, need)))
    }

    fn outside_work(&self) -> Vec<String> {
        let all = (0..self.size).filter_map(|rank| Some((rank, self.rest(rank)?.outside_work.as_ref()?)));
        let line = |group: Vec<(u32, &String)>| {
            let ranks: Ranks = group.iter().map(|&(rank, _)| rank).collect();
            format!("note:  {ranks} {} {}.", if ranks.len() == 1 { "has" } else { "have" }, group[0].1)
        };
        fold::group(all, |&(_, what)| what).into_iter().map(line).collect()
    }

    /// Where ranks have come equally far among a communicator's collectives, and are in different calls.
    fn mismatches(&self) -> Vec<String> {
        let calls = self.needs().filter_map(|(rank, wait, need)| {
            let Want::Collective(started) = need.want else { return None };
            let call = wait.call.as_deref().filter(|call| !call.starts_with("MPI_Wait"))?;
            Some((rank, call.trim_end_matches("_c"), need.scope.as_ref()?, started))
        });
        let line = |same: Vec<(u32, &str, &Scope, Started)>| {
            let sides = fold::group(&same, |&&(_, call, ..)| call);
            let side = |side: &Vec<&(u32, &str, &Scope, Started)>| {
                format!("{} on {}", side[0].1, side.iter().map(|it| it.0).collect::<Ranks>())
            };
            let texts: Vec<_> = sides.iter().take(MOST_MISMATCHES).map(side).collect();
            let label = &same[0].2.label;
            (sides.len() > 1).then(|| format!("mismatch: one collective on {label} is {}.", texts.join(", but ")))
        };
        let groups = fold::group(calls, |&(_, _, scope, started)| (scope.id, started));
        groups.into_iter().filter_map(line).take(MOST_MISMATCHES).collect()
    }
}

impl<'a> Painter<'a> {
    fn new(snapshot: &'a Snapshot) -> Self {
        let (started, applicants, absentees, holders) = Default::default();
        let mut painter = Painter { snapshot, started, applicants, absentees, holders };
        for (rank, account) in (0..snapshot.size).filter_map(|rank| Some((rank, snapshot.account(rank)?))) {
            painter.started.extend(account.details.collectives.iter().map(|&(id, started)| ((rank, id), started)));
        }
        for (rank, _, need) in snapshot.needs() {
            match (&need.want, &need.scope, need.peer) {
                (Want::Collective(started), Some(scope), _) => {
                    painter.started.insert((rank, scope.id), *started);
                }
                (Want::Lock, Some(scope), Some((target, _))) => _ = painter.applicants.insert((rank, scope.id, target)),
                _ => {}
            }
        }
        painter
    }

    fn awaited(&mut self, rank: u32, need: &Need) -> Awaited {
        let Some(scope) = &need.scope else { return Awaited::default() };
        let of = |ranks: Ranks| Awaited { ranks: ranks.into(), are_absent: false };
        match (&need.want, need.peer.map(|(peer, _)| peer)) {
            (&Want::Collective(own), peer) => {
                let absentees = self.absentees(scope, own);
                if absentees.ranks.is_empty() { of(peer.into_iter().collect()) } else { absentees }
            }
            (Want::Lock, Some(target)) => {
                let holds = |&rank: &u32| {
                    let locks = self.snapshot.account(rank).map_or(&[][..], |account| &account.details.locks);
                    locks.iter().any(|(id, targets)| *id == scope.id && targets.contains(target))
                        && !self.applicants.contains(&(rank, scope.id, target))
                };
                let holders = || of((0..self.snapshot.size).filter(holds).collect());
                self.holders.entry((scope.id, target)).or_insert_with(holders).clone()
            }
            (_, Some(peer)) => of([peer].into_iter().collect()),
            // Any other member will do, so one stands for all.
            (_, None) => of(scope.members.iter().find(|&member| member != rank).into_iter().collect()),
        }
    }

    /// The members that have started fewer collectives. Failing that, those of which it is not known.
    fn absentees(&mut self, scope: &Scope, own: Started) -> Awaited {
        let find = || {
            let theirs = |rank| self.started.get(&(rank, scope.id));
            // The counts wrap round.
            let is_behind = |theirs: &Started| (0..2).any(|at| own[at].wrapping_sub(theirs[at]) as i32 > 0);
            let behind: Ranks = scope.members.iter().filter(|&rank| theirs(rank).is_some_and(is_behind)).collect();
            let are_absent = !behind.is_empty();
            let is_unknown = |&rank: &u32| theirs(rank).is_none();
            let ranks = if are_absent { behind } else { scope.members.iter().filter(is_unknown).collect() };
            Awaited { ranks: ranks.into(), are_absent }
        };
        self.absentees.entry((scope.id, own)).or_insert_with(find).clone()
    }

    fn states(&mut self, rank: u32) -> Vec<State> {
        let waits = self.snapshot.waits(rank);
        let words = match self.snapshot.sightings.get(&rank) {
            _ if !waits.is_empty() => return waits.iter().map(|wait| self.state(rank, wait)).collect(),
            Some(Sighting::Active(_)) => "running: not blocked in MPI",
            Some(Sighting::Exited(_)) => "exited",
            Some(Sighting::Starting) => "MPI_Init waits for the other ranks",
            Some(Sighting::Outside) => "running: before MPI_Init or after MPI_Finalize",
            Some(Sighting::Stopped) => "stopped by a signal",
            Some(Sighting::InDebugger) => "stopped in a debugger",
            None => "no answer",
        };
        vec![State { rank, pieces: vec![Piece::Text(words.into())], near_miss: None }]
    }

    fn state(&mut self, rank: u32, wait: &Wait) -> State {
        let place = wait.place.as_ref().map_or(String::new(), |place| format!(" {place}"));
        let mut pieces = vec![Piece::Text(format!("{}{place} waits", wait.call.as_deref().unwrap_or("a call")))];
        for (index, need) in wait.needs.iter().take(MOST_NEEDS).enumerate() {
            pieces.push(Piece::Text(if index == 0 { " " } else { ", or " }.into()));
            pieces.extend(words(need, self.awaited(rank, need)));
        }
        let more = wait.needs.len().saturating_sub(MOST_NEEDS) + wait.needs_left_out;
        pieces.push(Piece::Aside(if more > 0 { format!(", or for one of {more} more") } else { String::new() }));
        State { rank, pieces, near_miss: wait.needs.iter().find_map(|need| need.near_miss.clone()) }
    }

    /// The cycle, or else a rank that is awaited and has exited; and the cure.
    fn cause(&mut self) -> Vec<String> {
        let snapshot = self.snapshot;
        let is_blocked = |rank| !snapshot.waits(rank).is_empty() || snapshot.has_exited(rank);
        // While some rank runs, only a wait that leaves no choice is part of a cycle.
        let are_all_blocked = (0..snapshot.size).all(is_blocked);
        let mut edges = HashMap::new();
        for (rank, wait, need) in snapshot.needs() {
            let has_choice = wait.needs.len() > 1 || need.want == Want::Message && need.peer.is_none();
            let peer = self.awaited(rank, need).ranks.iter().find(|&peer| is_blocked(peer));
            if let Some(peer) = peer.filter(|_| are_all_blocked || !has_choice) {
                edges.entry(rank).or_insert((peer, wait, need));
            }
        }
        let is_finalize = |wait: &Wait| wait.call.as_deref() == Some("MPI_Finalize");
        let Some(cycle) = find_cycle(snapshot.size, |rank| edges.get(&rank).map(|edge| edge.0)) else {
            let in_vain = |rank| edges.get(&rank).filter(|edge| snapshot.has_exited(edge.0)).map(|edge| (rank, edge));
            let Some((rank, (peer, wait, _))) = (0..snapshot.size).find_map(in_vain) else { return Vec::new() };
            let cure = "cure:  look for a collective that only some ranks call; the others' MPI_Finalize has met it.";
            let cause = format!("cause: rank {rank} waits for rank {peer}, which has exited.");
            return [cause].into_iter().chain(is_finalize(wait).then(|| cure.into())).collect();
        };
        let steps = || cycle.iter().map(|rank| edges[rank]);
        let cure = if steps().any(|(.., need)| need.near_miss.is_some()) {
            Some("make the tag, the source and the communicator of the receive agree with the send")
        } else if steps().any(|(_, wait, _)| is_finalize(wait)) {
            Some("match every send, receive and collective before any rank calls MPI_Finalize")
        } else if steps().all(|(.., need)| need.want == Want::Receive) {
            Some("a long or synchronous send waits for its receive; use MPI_Sendrecv, or call MPI_Irecv first")
        } else if steps().all(|(.., need)| need.want == Want::Message) {
            Some("one of these ranks must send before it waits; MPI_Sendrecv does both at once")
        } else if steps().all(|(.., need)| matches!(need.want, Want::Collective(_))) {
            Some("call collectives in the same order on every rank, also across communicators")
        } else if steps().all(|(.., need)| need.want == Want::Lock) {
            Some("take locks in the same order on every rank")
        } else {
            None
        };
        [show_cycle(&cycle)].into_iter().chain(cure.map(|cure| format!("cure:  {cure}."))).collect()
    }
}

/// The words for a need, which follow "waits".
fn words(need: &Need, awaited: Awaited) -> Vec<Piece> {
    let text = |text: &str| Piece::Text(text.into());
    let on = need.scope.as_ref().map_or(String::new(), |scope| format!(" on {}", scope.label));
    let has = |one, many| text(if awaited.ranks.len() == 1 { one } else { many });
    let start = match &need.want {
        Want::Other(words) => return vec![text(&format!("for {words}"))],
        Want::Collective(_) if awaited.ranks.is_empty() => return vec![text(&format!("in a collective{on}"))],
        Want::Collective(_) => {
            let absence = awaited.are_absent.then(|| has(", which has not arrived", ", which have not arrived"));
            let start = [text(&format!("in a collective{on} for ")), Piece::Ranks(awaited.ranks)];
            return start.into_iter().chain(absence).collect();
        }
        Want::Message => "a message from",
        Want::Receive => "a receive by",
        Want::Lock => "the lock of",
        Want::Deed(words) => words,
    };
    let mut pieces = vec![text(&format!("for {start} "))];
    pieces.push(need.peer.map_or(text("any rank"), |(peer, _)| Piece::Ranks(Rc::new([peer].into_iter().collect()))));
    if let Some(tag) = need.tag {
        pieces.extend([text(" with "), if tag < 0 { text("any tag") } else { Piece::Tag(tag) }]);
    }
    let renumbered = need.peer.filter(|(peer, member)| peer != member);
    let aside = renumbered.map_or(String::new(), |(peer, member)| format!(" (where rank {peer} is {member})"));
    pieces.extend([text(&on), Piece::Aside(aside)]);
    if need.want == Want::Lock && !awaited.ranks.is_empty() {
        pieces.extend([text(", held by "), Piece::Ranks(awaited.ranks)]);
    }
    pieces
}

/// It starts at its lowest rank.
fn find_cycle(size: u32, next: impl Fn(u32) -> Option<u32>) -> Option<Vec<u32>> {
    let mut reached_from = HashMap::new();
    let on_cycle = (0..size).find_map(|start| {
        let mut walk = std::iter::successors(Some(start), |&rank| next(rank));
        let seen_before =
            walk.find(|&rank| reached_from.contains_key(&rank) || reached_from.insert(rank, start).is_some())?;
        (reached_from[&seen_before] == start).then_some(seen_before)
    })?;
    let mut cycle: Vec<_> =
        std::iter::successors(Some(on_cycle), |&rank| next(rank).filter(|&it| it != on_cycle)).collect();
    let lowest = (0..cycle.len()).min_by_key(|&at| cycle[at])?;
    cycle.rotate_left(lowest);
    Some(cycle)
}

fn show_cycle(cycle: &[u32]) -> String {
    let mut steps: Vec<_> = cycle.iter().chain(&cycle[..1]).map(u32::to_string).collect();
    if cycle.len() > LONGEST_CYCLE {
        steps.splice(3..cycle.len() - 1, ["...".into()]);
    }
    match cycle {
        [only] => format!("cycle: rank {only} waits for itself."),
        _ => format!("cycle: {}; each of these {} ranks waits for the next.", steps.join(" -> "), cycle.len()),
    }
}

#[cfg(test)]
mod tests {
    use volley_bootstrap::inquiry::{Account, Details};

    use super::*;

    fn picture(size: u32, wait: impl Fn(u32) -> (u32, u32)) -> String {
        let sighting = |rank| {
            let (line, peer) = wait(rank);
            let scope = Some(Scope { id: 1, label: "\u{1b}[2J\n".into(), members: Ranks::default() });
            let need =
                Need { want: Want::Message, scope, peer: Some((peer, peer)), tag: Some(rank as i32), near_miss: None };
            let (call, place) = (Some("MPI_Recv".into()), Some(format!("at a.c:{line}")));
            let waits = vec![Wait { call, place, needs: vec![need], ..Wait::default() }];
            (rank, Sighting::Active(Box::new(Account { rest: None, details: Details { waits, ..Details::default() } })))
        };
        Snapshot { size, sightings: (0..size).map(sighting).collect() }.picture(&|_| "here".into())
    }

    #[test]
    fn a_ring_of_thousands_takes_three_lines() {
        let expected = "  ranks 0-4095 (each as r): MPI_Recv at a.c:7 waits for a message from rank r+1 with tags from 0 \
            to 4095 on \\u{1b}[2J\\n\n  cycle: 0 -> 1 -> 2 -> ... -> 4095 -> 0; each of these 4096 ranks waits for the \
            next.\n  cure:  one of these ranks must send before it waits; MPI_Sendrecv does both at once.\n";
        assert_eq!(picture(4096, |rank| (7, (rank + 1) % 4096)), expected);
    }

    #[test]
    fn a_job_with_no_pattern_still_fits_a_screen() {
        for states in [1, 5, 4096] {
            let text = picture(4096, |rank| (rank % states, (rank * rank + 17) % 4096));
            assert!(text.contains("cycle:") && text.lines().count() < 30 && text.len() < 8000, "{text}");
        }
    }

    #[test]
    fn a_cycle_is_found_behind_tails_and_dead_ends() {
        let next = |rank| [None, Some(0), Some(5), Some(4), Some(5), Some(3)][rank as usize];
        assert_eq!(find_cycle(6, next), Some(vec![3, 4, 5]));
        assert_eq!(find_cycle(2, next), None);
    }
}
