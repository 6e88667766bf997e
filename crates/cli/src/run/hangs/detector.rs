//! Decides whom to ask and when, and whether the answers prove a deadlock. Nothing here touches the system.
//!
//! One rank that can go on is enough to rule a deadlock out. So only one, the witness, is asked once a second, and the
//! whole job only when that rank has slept through a second. The first that is then found awake is the next witness.

use std::time::Duration;

use volley_bootstrap::inquiry::{Doubt, Ranks};

use super::picture::Whereabouts;
use super::{Sighting, Snapshot};

pub const PULSE: Duration = Duration::from_secs(1);
/// A suspicion is no proof, so it waits this long. So does the next look at a job that has frames in flight.
const LONG_PAUSE: Duration = Duration::from_secs(4);
/// Threads that use more CPU time than this between two snapshots are at work, and raise no suspicion.
const IDLE_CPU_TIME: Duration = Duration::from_millis(40);

enum Stage {
    /// With the witness's last answer.
    Watch(u32, Option<Snapshot>),
    Survey,
    Describe,
    Confirm(Snapshot),
}

pub struct Detector {
    stage: Stage,
    has_suspected: bool,
    /// Whether any rank has been seen with a session or `MPI_THREAD_MULTIPLE`.
    has_many_callers: bool,
}

pub struct Finding {
    snapshot: Snapshot,
    /// `None` for a proof.
    pub doubt: Option<(Doubt, Ranks)>,
}

impl Default for Detector {
    fn default() -> Self {
        Detector { stage: Stage::Watch(0, None), has_suspected: false, has_many_callers: false }
    }
}

impl Detector {
    /// The rank to ask next, or all; and whether in detail.
    pub fn question(&self) -> (Option<u32>, bool) {
        match self.stage {
            Stage::Watch(witness, _) => (Some(witness), false),
            Stage::Survey | Stage::Confirm(_) => (None, false),
            Stage::Describe => (None, true),
        }
    }

    /// Takes the answers to the last question, and gives the pause before the next.
    pub fn judge(&mut self, mut now: Snapshot) -> (Duration, Option<Finding>) {
        self.doubt_promises(&mut now);
        let stage = std::mem::replace(&mut self.stage, Stage::Watch(0, None));
        if let Stage::Watch(witness, before) = stage {
            let is_stuck = before.is_some_and(|before| self.is_stuck(witness, &before, &now));
            self.stage = if is_stuck { Stage::Survey } else { Stage::Watch(witness, Some(now)) };
            return (if is_stuck { Duration::ZERO } else { PULSE }, None);
        }
        let before = if let Stage::Confirm(before) = &stage { before } else { &now };
        if let Some(witness) = (0..now.size).find(|&rank| !self.is_stuck(rank, before, &now)) {
            self.stage = Stage::Watch(witness, Some(now));
            return (PULSE, None);
        }
        if balance(&now) != 0 || (0..now.size).all(|rank| now.has_exited(rank)) {
            self.stage = Stage::Survey;
            return (LONG_PAUSE, None);
        }
        let doubt = doubt(before).or_else(|| doubt(&now));
        match stage {
            Stage::Confirm(snapshot) => {
                self.has_suspected = true;
                (PULSE, Some(Finding { snapshot, doubt }))
            }
            Stage::Describe => {
                self.stage = Stage::Confirm(now);
                (if doubt.is_some() { LONG_PAUSE } else { PULSE }, None)
            }
            _ => {
                self.stage = Stage::Describe;
                (Duration::ZERO, None)
            }
        }
    }

    /// A thread level does not bind a thread that has yet to open a session of its own, and a rank may be waiting for it.
    fn doubt_promises(&mut self, now: &mut Snapshot) {
        self.has_many_callers |= now.sightings.keys().any(|&rank| now.rest(rank).is_some_and(|it| it.has_many_callers));
        for sighting in now.sightings.values_mut().filter(|_| self.has_many_callers) {
            if let Sighting::Active(account) = sighting
                && let Some(rest) = account.rest.as_mut().filter(|rest| rest.has_other_threads)
            {
                rest.doubt.get_or_insert(Doubt::OtherThreads);
            }
        }
    }

    /// Whether a rank has done nothing between the snapshots, and has nothing to hope for but the other ranks.
    fn is_stuck(&self, rank: u32, before: &Snapshot, now: &Snapshot) -> bool {
        let (Some(before), Some(now)) = (before.rest(rank), now.rest(rank)) else {
            return before.has_exited(rank) && now.has_exited(rank);
        };
        let is_idle = now.cpu_time.saturating_sub(before.cpu_time) < IDLE_CPU_TIME;
        let is_hopeless = |rest: &volley_bootstrap::inquiry::Rest| {
            rest.outside_work.is_none() && (rest.doubt.is_none() || is_idle && !self.has_suspected)
        };
        before.mark == now.mark && is_hopeless(before) && is_hopeless(now)
    }
}

/// The weight of the frames in flight.
fn balance(snapshot: &Snapshot) -> u64 {
    let part = |(&rank, sighting)| match sighting {
        &Sighting::Exited(balance) => balance,
        _ => snapshot.rest(rank).map_or(0, |rest| rest.balance),
    };
    snapshot.sightings.iter().map(part).fold(0, u64::wrapping_add)
}

fn doubt(snapshot: &Snapshot) -> Option<(Doubt, Ranks)> {
    let of = |rank| snapshot.rest(rank)?.doubt;
    let greatest = (0..snapshot.size).filter_map(of).max()?;
    Some((greatest, (0..snapshot.size).filter(|&rank| of(rank) == Some(greatest)).collect()))
}

impl Finding {
    pub fn explain(&self, whereabouts: Whereabouts) -> String {
        let picture = self.snapshot.picture(whereabouts);
        let Some((doubt, ranks)) = &self.doubt else { return format!("deadlock: no rank can go on\n{picture}") };
        let reason = match doubt {
            Doubt::OtherThreads => format!("another thread of {ranks} may yet call MPI"),
            Doubt::Debugger => format!("a debugger is attached to {ranks}"),
        };
        format!("suspected deadlock: every rank waits\n{picture}  The job goes on, because {reason}.\n")
    }
}

#[cfg(test)]
mod tests {
    use volley_bootstrap::inquiry::{Account, Rest};

    use super::*;

    fn asleep(rest: Rest) -> Option<Sighting> {
        Some(Sighting::Active(Box::new(Account { rest: Some(rest), ..Account::default() })))
    }

    /// Runs the detector on three ranks, of which `odd` gives rank 1's answer in each round. Gives each finding's doubt,
    /// and how many answers there were.
    fn findings(odd: impl Fn(u64) -> Option<Sighting>) -> (Vec<Option<Doubt>>, usize) {
        let (mut detector, mut found, mut answers) = (Detector::default(), Vec::new(), 0);
        for round in 0..100 {
            let is_asked = |&rank: &u32| detector.question().0.is_none_or(|only| only == rank);
            let answer = |rank| Some((rank, if rank == 1 { odd(round) } else { asleep(Rest::default()) }?));
            let snapshot = Snapshot { size: 3, sightings: (0..3).filter(is_asked).filter_map(answer).collect() };
            answers += snapshot.sightings.len();
            found.extend(detector.judge(snapshot).1.map(|finding| finding.doubt.map(|(doubt, _)| doubt)));
            if found.last() == Some(&None) {
                break;
            }
        }
        (found, answers)
    }

    #[test]
    fn ranks_that_sleep_or_have_exited_are_a_proof() {
        assert_eq!(findings(|_| asleep(Rest::default())).0, [None]);
        assert_eq!(findings(|_| Some(Sighting::Exited(0))).0, [None]);
    }

    #[test]
    fn anything_else_is_none() {
        let rests: [fn(u64) -> Rest; 4] = [
            |round| Rest { mark: [round, 0], ..Rest::default() },
            |_| Rest { balance: 1, ..Rest::default() },
            |_| Rest { outside_work: Some("work".into()), ..Rest::default() },
            |round| Rest { doubt: Some(Doubt::OtherThreads), cpu_time: PULSE * round as u32, ..Rest::default() },
        ];
        for rest in rests {
            assert_eq!(findings(|round| asleep(rest(round))).0, []);
        }
        for sighting in [None, Some(Sighting::Exited(1)), Some(Sighting::Outside), Some(Sighting::Stopped)] {
            assert_eq!(findings(|_| sighting.clone()).0, []);
        }
    }

    #[test]
    fn a_suspicion_is_told_once_and_can_become_a_proof() {
        let doubt = |round| (round < 50).then_some(Doubt::OtherThreads);
        let (found, _) = findings(|round| asleep(Rest { doubt: doubt(round), ..Rest::default() }));
        assert_eq!(found, [Some(Doubt::OtherThreads), None]);
    }

    #[test]
    fn while_a_rank_computes_only_that_rank_is_asked() {
        assert_eq!(findings(|_| Some(Sighting::Active(Box::default()))), (vec![], 100 + 2));
    }
}
