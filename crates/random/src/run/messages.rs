//! Steps between pairs of ranks.

use volley_datatype::Buffer;
use volley_engine::p2p::partitioned::{PartitionedReceive, PartitionedSend};
use volley_engine::{ANY_SOURCE, ANY_TAG, Mode, Request, Status};

use super::room::Room;
use super::{Member, Thread};
use crate::model::messages::{Letter, Receive, letters, receives, tag};
use crate::program::{Cancel, Message, PLAIN, Partitioned, Reception, Sending, Step};

fn mode(is_synchronous: bool) -> Mode {
    if is_synchronous { Mode::Synchronous } else { Mode::Standard }
}

struct Receiving {
    receive: Receive,
    room: Room,
    request: Request,
    /// What a blocking receive or a probe has said.
    status: Option<Status>,
}

impl Thread {
    pub(super) async fn exchange(&mut self, step: &Step, mut member: Member, posters: u64, messages: &[Message]) {
        // Such a receive could take a later step's message.
        if messages.iter().any(|message| message.any_source && message.any_tag) {
            member.comm = member.comm.dup();
        }
        let (me, letters) = (member.view.me, letters(&member.view, step.id, messages));
        let posts_first = |process: usize| posters >> process & 1 == 1;
        let incoming: Vec<_> = letters.iter().copied().filter(|letter| letter.to == me).collect();
        let (mut receives, mut receiving) = (receives(&incoming, messages), Vec::new());
        for receive in receives.extract_if(.., |_| posts_first(me)) {
            receiving.push(self.receive(&member, receive, &messages[receive.index], Reception::Nonblocking).await);
        }
        for letter in letters.iter().filter(|letter| letter.from == me) {
            let may_block = posts_first(letter.to) || letters.len() == 1 && letter.to != me;
            self.send(step, &member, letter, &messages[letter.index], may_block).await;
        }
        for receive in receives {
            let message = &messages[receive.index];
            receiving.push(self.receive(&member, receive, message, message.reception).await);
        }

        let (waiter, dice, label, view) = (self.waiter.clone(), self.dice(step), self.label(step), member.view);
        self.later(step, async move {
            let mut left = incoming;
            for Receiving { receive, mut room, request, status: told } in receiving {
                let status =
                    if request == Request::DONE { told.expect("a status") } else { waiter.wait(request).await };
                assert!(told.is_none_or(|told| told == status), "{label}: probed {told:?}, but received {status:?}");
                let letter = view.peers().get(status.source as usize).and_then(|&from| receive.take(&mut left, from));
                let letter =
                    letter.filter(|it| (it.tag, it.len, false) == (status.tag, status.bytes, status.cancelled));
                let letter = letter.unwrap_or_else(|| panic!("{label}: {receive:?} cannot get {status:?}"));
                room.check(&dice.bytes([letter.index], letter.len), &format!("{label}, message {}", letter.index));
            }
        });
    }

    async fn send(&mut self, step: &Step, member: &Member, letter: &Letter, message: &Message, may_block: bool) {
        let room = Room::holding(message.transfer.layouts[0], &self.dice(step).bytes([letter.index], letter.len), 1);
        let (Member { comm, view }, waiter) = (member, self.waiter.clone());
        let (data, dest, mode) = (room.buffer(), view.peer_rank(letter.to), mode(message.is_synchronous));
        let start = || comm.isend(&data, dest, letter.tag, mode).unwrap();
        match message.sending {
            Sending::Buffered => self.send_buffer.send(comm, &data, dest, letter.tag).unwrap(),
            Sending::Blocking if may_block && waiter.is_real => comm.send(&data, dest, letter.tag, mode).unwrap(),
            Sending::Blocking if may_block => _ = waiter.wait(start()).await,
            Sending::RequestFreed => {
                waiter.engine.free(start()).unwrap();
                self.lent.push(room);
            }
            Sending::Nonblocking | Sending::Blocking => {
                let request = start();
                self.later(step, async move {
                    waiter.wait(request).await;
                    drop(room);
                });
            }
        }
    }

    async fn receive(&self, member: &Member, receive: Receive, message: &Message, reception: Reception) -> Receiving {
        let (Member { comm, view }, room) =
            (member, Room::new(message.transfer.layouts[1], receive.len + message.slack, 1));
        let (source, tag) =
            (receive.source.map_or(ANY_SOURCE, |from| view.peer_rank(from)), receive.tag.unwrap_or(ANY_TAG));
        let (buffer, mut status) = (room.buffer(), None);
        let request = match reception {
            Reception::Nonblocking => comm.irecv(&buffer, source, tag),
            Reception::Blocking if self.waiter.is_real => {
                comm.recv(&buffer, source, tag, |found| status = Some(*found)).map(|()| Request::DONE)
            }
            Reception::Blocking => {
                status = Some(self.waiter.wait(comm.irecv(&buffer, source, tag).unwrap()).await);
                Ok(Request::DONE)
            }
            Reception::Probe => {
                let found = status.insert(self.waiter.until(|| comm.peek(source, tag)).await);
                comm.irecv(&buffer, found.source, found.tag)
            }
            Reception::MatchedProbe => {
                let (claimed, found) = self.waiter.until(|| comm.claim(source, tag)).await;
                status = Some(found);
                self.waiter.engine.imrecv(&buffer, claimed)
            }
        };
        Receiving { receive, room, request: request.unwrap(), status }
    }

    /// Either the message arrives whole and once, or the side that cancelled is told so and nothing has happened.
    pub(super) async fn cancel(&self, step: &Step, Member { comm, view }: &Member, cancel: &Cancel) {
        let (transfer, (from, to), waiter) = (cancel.transfer, view.ends(&cancel.transfer), &self.waiter);
        let (tag, verdict_tag) = (tag(step.id, 0), tag(step.id, 1));
        let (data, label) = (self.dice(step).bytes([], transfer.len), self.label(step));
        let withdraw = async |request| {
            waiter.engine.cancel(request).unwrap();
            waiter.wait(request).await.cancelled
        };
        let mut room = Room::new(transfer.layouts[1], transfer.len, 1);
        let buffer = room.buffer();
        let post = || comm.irecv(&buffer, view.peer_rank(from), tag).unwrap();
        let mut posted = (view.me == to && (cancel.is_posted || !cancel.by_sender)).then(post);

        let mut sending = None;
        if view.me == from {
            let (sent, dest) = (Room::holding(transfer.layouts[0], &data, 1), view.peer_rank(to));
            let mut request = comm.isend(&sent.buffer(), dest, tag, mode(cancel.is_synchronous)).unwrap();
            let mut kept = sent;
            if cancel.by_sender {
                self.dawdle(step, 1).await;
                let verdict = Room::holding(PLAIN, &[withdraw(request).await.into()], 1);
                request = comm.isend(&verdict.buffer(), dest, verdict_tag, Mode::Standard).unwrap();
                kept = verdict;
            }
            sending = Some((request, kept));
        }
        if view.me == to {
            let mut is_sent = true;
            if cancel.by_sender {
                let mut verdict = Room::new(PLAIN, 1, 1);
                waiter.wait(comm.irecv(&verdict.buffer(), view.peer_rank(from), verdict_tag).unwrap()).await;
                is_sent = verdict.data() == [0];
            }
            self.dawdle(step, 2).await;
            let mut has_arrived = false;
            if let Some(request) = posted.take_if(|_| !is_sent || !cancel.by_sender) {
                has_arrived = !withdraw(request).await;
                assert!(is_sent || !has_arrived, "{label}: a cancelled send was received");
                room.check(if has_arrived { &data } else { &[] }, &label);
            }
            if is_sent && !has_arrived {
                assert_eq!(waiter.wait(posted.unwrap_or_else(post)).await.bytes, data.len(), "{label}");
                room.check(&data, &label);
            }
            assert_eq!(comm.peek(ANY_SOURCE, tag), None, "{label}: a message is left over");
        }
        if let Some((request, _room)) = sending {
            assert!(!waiter.wait(request).await.cancelled, "{label}");
        }
    }

    pub(super) async fn partitioned(&self, step: &Step, Member { comm, view }: &Member, call: &Partitioned) {
        let (transfer, (from, to), [parts_sent, parts_received]) =
            (call.transfer, view.ends(&call.transfer), call.partitions);
        let (len, tag) = (transfer.len.next_multiple_of(parts_sent * parts_received), tag(step.id, 0));
        let [mut sent, mut received] = transfer.layouts.map(|layout| Room::new(layout, len, 1));
        let send = |data: Buffer| PartitionedSend::new(comm, data, parts_sent, view.peer_rank(to), tag).unwrap();
        let receive =
            |room: Buffer| PartitionedReceive::new(comm, room, parts_received, view.peer_rank(from), tag).unwrap();
        let (send, receive) =
            ((view.me == from).then(|| send(sent.buffer())), (view.me == to).then(|| receive(received.buffer())));
        for round in 0..call.rounds {
            let data = self.dice(step).bytes([round], len);
            let receiving = receive.as_ref().map(|receive| receive.start().unwrap());
            if let Some(send) = &send {
                sent.fill(&data);
                let (request, mut order) = (send.start().unwrap(), Vec::from_iter(0..parts_sent));
                self.own_rng(step, round).shuffle(&mut order);
                for partitions in order.chunks(round + 1) {
                    send.mark_ready(partitions.iter().copied()).unwrap();
                    self.dawdle(step, partitions[0]).await;
                }
                self.waiter.wait(request).await;
            }
            if let Some(request) = receiving {
                self.waiter.wait(request).await;
                received.check(&data, &format!("{}, round {round}", self.label(step)));
            }
        }
    }
}
