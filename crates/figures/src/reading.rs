//! The launcher's side of a sheet. A program may have scribbled on it, so nothing in it is trusted.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};
use zerocopy::FromBytes;

use crate::records::{Header, Label, Record};
use crate::sheet::MOST_LEN;
use crate::{CallTimes, CommTraffic, PeerRecord, Tally, Visit};

/// All that a rank has counted and timed. Times are in nanoseconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// From the start of MPI to its end, or to that of the process.
    pub wall: u64,
    /// The part of that in which at least one thread was in a call.
    pub inside: u64,
    pub has_finalized: bool,
    /// Whether some peers or communicators found no room on the sheet.
    pub is_partial: bool,
    /// With the calls that never returned.
    pub calls: BTreeMap<String, CallTimes>,
    /// The oldest call that never returned, and for how long it had lasted.
    pub last_call: Option<(String, u64)>,
    pub peers: Vec<PeerRecord>,
    /// The name, the members and the counts.
    pub comms: Vec<(String, Vec<Range<u32>>, CommTraffic)>,
    /// Of messages, of one-sided operations and of the blocks of collectives, by bucket.
    pub sizes: [Vec<Tally>; 3],
    pub file_reads: Tally,
    pub file_writes: Tally,
}

/// The figures of a rank that was last alive at the time `end`. `None` if the sheet is damaged.
pub fn read(file: &File, end: u64) -> Option<Figures> {
    let mut bytes = vec![0; MOST_LEN.min(file.metadata().ok()?.len() as usize)];
    file.read_exact_at(&mut bytes, 0).ok()?;
    let header = Header::read_from_prefix(&bytes).ok()?.0;
    let until_end = |since: u64| if since == 0 { 0 } else { end.saturating_sub(since) };
    let inside = header.inside.saturating_add(until_end(header.inside_since));
    let mut figures = Figures {
        wall: if header.ended == 0 { end } else { header.ended }.saturating_sub(header.started).max(inside),
        inside,
        has_finalized: header.ended != 0,
        is_partial: header.omitted != 0,
        sizes: [header.message_sizes, header.one_sided_sizes, header.collective_sizes].map(Vec::from),
        file_reads: header.file_reads,
        file_writes: header.file_writes,
        ..Figures::default()
    };
    let (mut names, mut visits, mut at) = (BTreeMap::new(), Vec::new(), size_of::<Header>());
    while at < header.used as usize {
        let (label, rest) = Label::read_from_prefix(bytes.get(at..)?).ok()?;
        let (body, rest) = rest.split_at_checked(label.body as usize)?;
        let (name, rest) = rest.split_at_checked(label.name as usize)?;
        let name = String::from_utf8_lossy(name).into_owned();
        match label.kind {
            PeerRecord::KIND => figures.peers.push(PeerRecord::read_from_bytes(body).ok()?),
            Visit::KIND => visits.push(Visit::read_from_bytes(body).ok()?),
            CallTimes::KIND => {
                figures.calls.entry(name.clone()).or_default().merge(CallTimes::read_from_bytes(body).ok()?);
                names.insert((at + size_of::<Label>()) as u64, name);
            }
            CommTraffic::KIND => {
                let run = |bytes| <[u32; 2]>::read_from_bytes(bytes).ok().map(|[start, end]| start..end);
                let members = rest.get(..label.members as usize)?.chunks(8).map(run).collect::<Option<_>>()?;
                figures.comms.push((name, members, CommTraffic::read_from_bytes(body).ok()?));
            }
            _ => return None,
        }
        at += label.record_len();
    }
    visits.sort_by_key(|visit| visit.since);
    for (visit, name) in visits.iter().filter_map(|visit| Some((visit, names.get(&visit.call)?))) {
        let (time, waiting) = (until_end(visit.since), visit.waited.saturating_add(until_end(visit.waiting_since)));
        figures.calls.get_mut(name)?.add_call(time, waiting);
        figures.last_call.get_or_insert((name.clone(), time));
    }
    Some(figures)
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use super::*;
    use crate::Sheet;

    fn file_of(sheet: &Sheet) -> File {
        sheet.as_fd().try_clone_to_owned().unwrap().into()
    }

    #[test]
    fn a_call_that_never_returned_lasts_to_the_end() {
        let mut sheet = Sheet::new(100).unwrap();
        let file = file_of(&sheet);
        let call = sheet.add(CallTimes::default(), "MPI_Recv", &[]).unwrap();
        sheet[call].add_call(30, 10);
        sheet.add(Visit { call: call.offset(), since: 500, waited: 7, waiting_since: 600 }, "", &[]).unwrap();
        (sheet.header().inside, sheet.header().inside_since) = (30, 500);
        drop(sheet);
        let figures = read(&file, 1000).unwrap();
        assert_eq!((figures.wall, figures.inside, figures.has_finalized), (900, 530, false));
        assert_eq!(figures.calls["MPI_Recv"], CallTimes { count: 2, time: 530, waiting: 417, longest: 500 });
        assert_eq!(figures.last_call, Some(("MPI_Recv".into(), 500)));
    }

    #[test]
    fn a_sheet_grows_to_its_limit_and_then_says_so() {
        let mut sheet = Sheet::new(1).unwrap();
        let added = (0..).map_while(|rank| sheet.add(PeerRecord { rank, ..Default::default() }, "", &[])).count();
        let figures = read(&file_of(&sheet), 2).unwrap();
        assert!(added > 60_000 && figures.is_partial);
        assert!(figures.peers.iter().map(|peer| peer.rank).eq(0..added as u64));
    }

    #[test]
    fn no_scribble_makes_reading_panic() {
        let mut sheet = Sheet::new(1).unwrap();
        sheet.add(CommTraffic::default(), "rows", &[0..2, 4..6]).unwrap();
        sheet.add(CallTimes::default(), "MPI_Send", &[]).unwrap();
        let (file, used) = (file_of(&sheet), sheet.header().used);
        let clean = read(&file, 2).unwrap();
        assert_eq!(clean.comms[0].1, [0..2, 4..6]);
        for at in (0..64).chain(size_of::<Header>() as u64..used) {
            let mut old = [0];
            file.read_exact_at(&mut old, at).unwrap();
            file.write_all_at(&[0xff], at).unwrap();
            read(&file, 2);
            file.write_all_at(&old, at).unwrap();
        }
        assert_eq!(read(&file, 2), Some(clean));
    }
}
