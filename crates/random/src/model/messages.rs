//! Matching: which receives take all of a step's messages however they arrive, and what each may get.

use super::comms::View;
use crate::program::Message;

#[derive(Clone, Copy, Debug)]
pub struct Letter {
    /// Among the step's messages.
    pub index: usize,
    pub from: usize,
    pub to: usize,
    pub tag: i32,
    pub len: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Receive {
    /// Of the message that says how to make it.
    pub index: usize,
    pub source: Option<usize>,
    pub tag: Option<i32>,
    /// The longest message that it can get.
    pub len: usize,
}

/// Each step has tags of its own.
pub fn tag(step: usize, number: usize) -> i32 {
    (4 * step + number) as i32
}

pub fn letters(view: &View, step: usize, messages: &[Message]) -> Vec<Letter> {
    let letter = |(index, message): (usize, &Message)| {
        let (from, to) = view.ends(&message.transfer);
        Letter { index, from, to, tag: tag(step, message.tag), len: message.transfer.len }
    };
    messages.iter().enumerate().map(letter).collect()
}

impl Receive {
    fn fits(&self, letter: &Letter) -> bool {
        self.source.is_none_or(|source| source == letter.from) && self.tag.is_none_or(|tag| tag == letter.tag)
    }

    /// Takes the message that this gets if it comes from `source`, once all earlier receives have taken theirs.
    pub fn take(&self, left: &mut Vec<Letter>, source: usize) -> Option<Letter> {
        Some(left.remove(left.iter().position(|letter| letter.from == source && self.fits(letter))?))
    }
}

/// The receives for one rank's incoming letters. Those for which senders race come last, and the narrower first, so
/// that none can take a message that another needs.
pub fn receives(incoming: &[Letter], messages: &[Message]) -> Vec<Receive> {
    let receive = |index: usize, wanted: Letter| {
        let Message { any_source, any_tag, .. } = messages[index];
        Receive { index, source: (!any_source).then_some(wanted.from), tag: (!any_tag).then_some(wanted.tag), len: 0 }
    };
    let (mut left, mut receives, mut raced_for) = (incoming.to_vec(), Vec::new(), Vec::new());
    for &Letter { index, .. } in incoming {
        let wanted = left[messages[index].pick % left.len()];
        let receive = receive(index, wanted);
        if left.iter().any(|other| receive.fits(other) && other.from != wanted.from) {
            raced_for.push(index);
        } else {
            receives.push(Receive { len: receive.take(&mut left, wanted.from).expect("one fits").len, ..receive });
        }
    }
    let len = left.iter().map(|letter| letter.len).max().unwrap_or(0);
    raced_for.sort_by_key(|&index| messages[index].any_tag);
    receives.extend(raced_for.into_iter().zip(left).map(|(index, wanted)| Receive { len, ..receive(index, wanted) }));
    receives
}
