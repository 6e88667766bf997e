//! The ring, the inbox and the bell under loom. A lost wake-up shows as a deadlock.

mod handovers;

use std::sync::atomic::Ordering::Relaxed;

use loom::thread;

use super::inbox::{self, Inbox};
use super::primitives::wake_all;
use super::{Bell, LINE, Region, ring};
use crate::{Frame, Header, Pace};

fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.max_branches = 10_000;
    builder.check(move || {
        // Makes the futex exist before any thread does, so that its creation orders nothing.
        wake_all(Region::zeroed(0).half_word(0));
        model();
    });
}

fn bell() -> Bell {
    Bell::new(Region::zeroed(0))
}

fn sleep_until(bell: Bell, mut attempt: impl FnMut() -> bool) {
    let mut done = attempt();
    while !done {
        bell.sleep_unless(|_| {
            done = attempt();
            done
        });
    }
}

fn assert_is_frame(frame: Frame<'_>, number: u8, len: usize) {
    assert_eq!((frame.header.kind, frame.header.word), (number, number.into()));
    assert_eq!(frame.payload, vec![number; len]);
}

#[test]
fn ring_frames_arrive_whole_across_wraps_while_both_sides_sleep() {
    // The second lap's descriptors fall on the first lap's payloads.
    const LENGTHS: [usize; 5] = [16, 16, 8, 0, 16];
    check(2, || {
        let memory = Region::zeroed(ring::FIRST_FRAME + LINE);
        let (writer_bell, reader_bell) = (bell(), bell());
        // SAFETY: the ring is new, and has these two ends only.
        let (mut writer, mut reader) = unsafe { (ring::Writer::new(memory), ring::Reader::new(memory)) };
        let sender = thread::spawn(move || {
            for (number, len) in (1..).zip(LENGTHS) {
                let header = Header::bare(number, number.into());
                sleep_until(writer_bell, || writer.send(header, len, Pace::Burst, |payload| payload.fill(number)));
                reader_bell.ring();
            }
        });
        for (number, len) in (1..).zip(LENGTHS) {
            sleep_until(reader_bell, || reader.offer(|frame| Some(assert_is_frame(frame, number, len))).is_some());
            reader.wake_stalled_writer(writer_bell);
        }
        sender.join().unwrap();
    });
}

#[test]
fn inbox_writers_take_turns_at_one_slot_and_none_is_left_asleep() {
    check(2, || {
        let inbox = Inbox::<1, LINE>(Region::zeroed(Inbox::<1, LINE>::SIZE));
        let (bells, reader_bell) = ([bell(), bell()], bell());
        let writers = [0u8, 1].map(|writer| {
            thread::spawn(move || {
                let (number, header) = (writer + 1, Header::bare(writer + 1, u32::from(writer) + 1));
                let send = || inbox.send(writer.into(), header, 8, |payload| payload.fill(number));
                sleep_until(bells[usize::from(writer)], send);
                reader_bell.ring();
            })
        });
        // SAFETY: the inbox is new.
        let mut reader = unsafe { inbox::Reader::new(inbox) };
        let mut heard = 0;
        for _ in 0..2 {
            sleep_until(reader_bell, || reader.peek().is_some());
            let writer = reader.peek().unwrap();
            reader.receive(|frame| assert_is_frame(frame, writer as u8 + 1, 8)).unwrap();
            heard |= 1 << writer;
            let starved = reader.take_starved();
            (0..2).filter(|writer| starved >> writer & 1 != 0).for_each(|writer| bells[writer].ring());
        }
        assert_eq!(heard, 0b11);
        writers.into_iter().for_each(|writer| writer.join().unwrap());
    });
}

#[test]
fn a_bell_wakes_every_sleeping_thread() {
    for writers_fence in [false, true] {
        check(3, move || {
            let (bell, flag) = (bell(), Region::zeroed(8));
            if writers_fence {
                bell.make_writers_fence();
            }
            let sleepers =
                [(); 2].map(|()| thread::spawn(move || sleep_until(bell, || flag.word(0).load(Relaxed) == 1)));
            flag.word(0).store(1, Relaxed);
            bell.ring();
            sleepers.into_iter().for_each(|sleeper| sleeper.join().unwrap());
        });
    }
}
