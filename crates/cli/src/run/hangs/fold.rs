//! Folds the ranks that are in the same state into one line, also where each has a peer or a tag of its own.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::rc::Rc;

use volley_bootstrap::inquiry::Ranks;

use super::picture::Whereabouts;

/// Up to this many variants of a state get a line each.
const MOST_VARIANTS: usize = 3;
const MOST_DISTANCES: usize = 4;
const MOST_LINES: usize = 24;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Piece {
    Text(String),
    /// Left out where variants are folded.
    Aside(String),
    Ranks(Rc<Ranks>),
    Tag(i32),
}

/// What one thread of a rank is doing.
pub struct State {
    pub rank: u32,
    pub pieces: Vec<Piece>,
    pub near_miss: Option<String>,
}

impl Piece {
    fn text(&self) -> String {
        match self {
            Piece::Text(text) | Piece::Aside(text) => text.clone(),
            Piece::Ranks(ranks) => ranks.to_string(),
            Piece::Tag(tag) => format!("tag {tag}"),
        }
    }
}

/// The groups come in the order of their first items.
pub fn group<T, K: Hash + Eq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut places, mut groups) = (HashMap::new(), Vec::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}

pub fn lines(states: &[State], size: u32, whereabouts: Whereabouts) -> Vec<String> {
    let outline = |state: &&State| -> Vec<_> {
        let text = |piece: &Piece| if let Piece::Text(text) = piece { Some(text.clone()) } else { None };
        state.pieces.iter().map(text).collect()
    };
    let split = |alike: Vec<_>| match group(alike.iter().copied(), |state: &&State| state.pieces.clone()) {
        variants if variants.len() <= MOST_VARIANTS => variants,
        _ => vec![alike],
    };
    let mut groups: Vec<_> = group(states, outline).into_iter().flat_map(split).collect();
    let left_out = groups.split_off(groups.len().min(MOST_LINES));
    let mut lines = Vec::new();
    for group in groups {
        let (mut is_relative, ranks) = (false, ranks_of(&group));
        let text: String = (0..group[0].pieces.len()).map(|at| summary(&group, at, size, &mut is_relative)).collect();
        let aside = match ranks.len() {
            1 => format!(" ({})", whereabouts(group[0].rank)),
            _ => if is_relative { " (each as r)" } else { "" }.into(),
        };
        lines.push(format!("{ranks}{aside}: {text}"));
        let mut misses = group.iter().filter_map(|state| Some((state.rank, state.near_miss.as_ref()?)));
        if let Some((rank, miss)) = misses.next() {
            let others: Ranks = misses.map(|(rank, _)| rank).filter(|&other| other != rank).collect();
            let others = if others.is_empty() { String::new() } else { format!("; likewise at {others}") };
            lines.push(format!("  near miss: at rank {rank}, {miss}{others}"));
        }
    }
    if !left_out.is_empty() {
        lines.push(format!("{}: in {} further states", ranks_of(&left_out.concat()), left_out.len()));
    }
    lines
}

fn ranks_of(group: &[&State]) -> Ranks {
    group.iter().map(|state| state.rank).collect()
}

/// One text for the pieces that the group's states have in this place.
fn summary(group: &[&State], at: usize, size: u32, is_relative: &mut bool) -> String {
    let first = &group[0].pieces[at];
    if group.iter().all(|state| state.pieces[at] == *first) {
        return first.text();
    }
    let (mut tags, mut sets, mut distances) = (BTreeSet::new(), Vec::new(), BTreeSet::new());
    for state in group {
        match &state.pieces[at] {
            Piece::Tag(tag) => _ = tags.insert(*tag),
            Piece::Ranks(ranks) => {
                sets.push(ranks);
                let ahead = |peer: u32| i64::from((peer + size - state.rank) % size);
                let nearest = |ahead| if 2 * ahead > i64::from(size) { ahead - i64::from(size) } else { ahead };
                distances.extend(ranks.iter().take(MOST_DISTANCES + 1).map(ahead).map(nearest));
            }
            Piece::Text(_) | Piece::Aside(_) => return String::new(),
        }
    }
    if let Some((least, most)) = tags.first().zip(tags.last()) {
        return format!("tags from {least} to {most}");
    }
    if distances.len() > MOST_DISTANCES {
        sets.dedup();
        return format!("some of {}", sets.iter().flat_map(|ranks| ranks.iter()).collect::<Ranks>());
    }
    *is_relative = true;
    let relative = |&distance: &i64| if distance == 0 { "r".into() } else { format!("r{distance:+}") };
    format!("rank {}", distances.iter().map(relative).collect::<Vec<_>>().join(" or "))
}
