//! The receiving side: checking packets, and handing their frames to the sink.

use std::io::{self, ErrorKind};

use zerocopy::FromBytes;

use super::endpoint::{Event, Verb};
use super::line::{Job, Purpose};
use super::packet::{CARRIED, Label, NOTED, Notice, PARTING};
use super::{Fabric, Route};
use crate::tcp::Loss;
use crate::{Frame, Header, MAX_KIND, Malformed, Peer, Sink};

/// What a poll cannot act on while the library is calling.
pub enum News {
    /// A peer that has no line yet has sent a packet.
    Caller(Peer),
    Farewell(Peer, u8),
    Damage(Peer),
    Over(usize, io::Result<()>),
    Fault(io::Error),
}

impl Fabric {
    #[inline]
    pub(super) fn take_arrivals(&mut self, sink: &mut dyn Sink) {
        let Fabric { endpoint, job, routes, sorters, claims, news, has_news, .. } = self;
        endpoint.poll(&mut |event| {
            *has_news = true;
            let (label, frames) = match event {
                Event::Over(token, outcome) => return news.push(News::Over(token, outcome)),
                Event::Fault(error) => return news.push(News::Fault(error)),
                Event::Packet(bytes) => match Label::read(bytes, job.password) {
                    Some(it) if it.0.sender < job.size => it,
                    _ => return,
                },
            };
            let peer = Peer(label.sender);
            match routes.get_mut(peer.index()) {
                Some(Route::Fabric(line)) => (line.is_proven, line.farewell.other_has_parted) = (true, false),
                Some(Route::Lost) => return,
                _ => news.push(News::Caller(peer)),
            }
            if sorters.len() <= peer.index() {
                sorters.resize_with(peer.index() + 1, Default::default);
            }
            let mut deliver = |frame: Frame<'_>| {
                match frame.header.kind {
                    ..=MAX_KIND => _ = sink.accept(peer, frame)?,
                    CARRIED => claims.push(Claim::new(peer, frame.header, sink)?),
                    kind @ (PARTING | NOTED) => news.push(News::Farewell(peer, kind)),
                    _ => return Err(Malformed),
                }
                Ok(())
            };
            let (sorter, decoder) = &mut sorters[peer.index()];
            if sorter.add(label.number, frames, |frames| decoder.feed(frames, &mut deliver)).is_err() {
                news.push(News::Damage(peer));
            }
        });
        if self.news.len() | self.claims.len() | self.takes.len() | self.ended.len() != 0 {
            self.follow_up(sink);
        }
    }

    #[inline(never)]
    fn follow_up(&mut self, sink: &mut dyn Sink) {
        let mut news = std::mem::take(&mut self.news);
        news.drain(..).for_each(|news| self.act_on(news));
        self.news = news;
        self.claims.retain(|&Claim { peer, tag, token }| {
            let Some(memory) = sink.place(token, self.carriage) else { return true };
            self.takes.push_back((peer, Job::new(Verb::Take(tag), memory, Purpose::Take(token))));
            false
        });
        while let Some((peer, job)) = self.takes.pop_front() {
            let Some(address) = self.line(peer).map(|line| line.address) else { continue };
            if let Some(refused) = self.post(peer, address, job) {
                self.takes.push_front((peer, refused));
                break;
            }
        }
        for (peer, job) in self.ended.drain(..) {
            self.has_news = true;
            match job.purpose {
                Purpose::Give(token) | Purpose::Take(token) => sink.landed(token),
                Purpose::Access(token) => sink.accessed(peer, token),
                Purpose::Packet(_) | Purpose::Farewell(_) => unreachable!("packets go back to the pool"),
            }
        }
    }

    fn act_on(&mut self, news: News) {
        match news {
            News::Over(token, outcome) => {
                let (peer, job) = self.begun.remove(token);
                self.end(peer, job, outcome);
            }
            News::Caller(peer) => {
                if let Route::Fabric(line) = self.route(peer) {
                    line.is_proven = true;
                }
            }
            News::Farewell(peer, kind) => self.hear_farewell(peer, kind),
            News::Damage(peer) => self.lose(peer, io::Error::new(ErrorKind::InvalidData, "a frame was damaged")),
            News::Fault(cause) if self.parting_since.is_none() => {
                self.report(Loss { peer: Peer(self.job.rank), was_connected: true, is_fabric: true, cause });
            }
            News::Fault(_) => {}
        }
    }
}

/// Data that a `CARRIED` frame has announced, and that has no place yet.
pub struct Claim {
    peer: Peer,
    tag: u64,
    token: u32,
}

impl Claim {
    fn new(peer: Peer, Header { word, head, .. }: Header<'_>, sink: &mut dyn Sink) -> Result<Self, Malformed> {
        let Notice { tag, len, kind } = Notice::read_from_bytes(head).map_err(|_| Malformed)?;
        let header = Header::bare(u8::try_from(kind.get()).map_err(|_| Malformed)?, word);
        Ok(Claim { peer, tag: tag.get(), token: sink.claim(peer, header, len.get() as usize)? })
    }
}
