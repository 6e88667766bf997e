//! Follows waiting back to its cause.
//!
//! A rank often waits for one that is itself held up. So a rank that is waited for keeps only the share of the blame by
//! which it has waited less than its accuser, and passes the rest on to those that it has waited for.

use super::digest::Rank;

/// Blame that still circles after so many steps is among ranks that hold each other up, and is nobody's.
const MOST_STEPS: usize = 512;

/// A rank that waits this share of what its accuser does is no better off. Without it, noise would soak up the blame.
const ALIKE: f64 = 0.75;

/// For each rank, the nanoseconds of waiting that go back to it.
pub fn trace(ranks: &[Rank]) -> Vec<f64> {
    let mut caused = vec![0.0; ranks.len()];
    let mut passing: Vec<f64> = ranks.iter().map(|rank| attributed(rank).min(rank.waiting as f64)).collect();
    let negligible = passing.iter().sum::<f64>() / 1e4;
    for _ in 0..MOST_STEPS {
        let mut next = vec![0.0; ranks.len()];
        for (accuser, &blame) in ranks.iter().zip(&passing).filter(|&(_, &blame)| blame > 0.0) {
            let total = attributed(accuser);
            for &(peer, time) in &accuser.awaited {
                let (peer, share) = (peer as usize, blame * time as f64 / total);
                let passed = (ranks[peer].waiting as f64 / (ALIKE * accuser.waiting.max(1) as f64)).min(1.0);
                caused[peer] += share * (1.0 - passed);
                next[peer] += share * passed;
            }
        }
        passing = next;
        if passing.iter().sum::<f64>() <= negligible {
            break;
        }
    }
    caused
}

fn attributed(rank: &Rank) -> f64 {
    rank.awaited.iter().map(|&(_, time)| time as f64).sum()
}
