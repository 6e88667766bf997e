//! What each performance variable is, and the state of one handle to it.

use volley_engine::monitor::Tally;
use volley_params::{PerPeer, Quantity, Total, Unit};

use super::{controls, give_values, take_text};
use crate::prelude::*;

/// What `MPI_T_pvar_get_info` says. For Open MPI's variables it is what Open MPI says.
pub(super) struct Traits {
    pub class: i32,
    pub datatype: Handle,
    pub is_bound: bool,
    pub is_continuous: bool,
    pub is_writable: bool,
    pub is_atomic: bool,
}

impl Traits {
    pub fn of(quantity: Quantity) -> Self {
        let (class, datatype) = match quantity {
            Quantity::QueueByRank(_) => (consts::T_PVAR_CLASS_SIZE, consts::UNSIGNED),
            Quantity::QueueLength(_) => (consts::T_PVAR_CLASS_LEVEL, consts::UNSIGNED),
            Quantity::HeldBytes => (consts::T_PVAR_CLASS_LEVEL, consts::UNSIGNED_LONG_LONG),
            Quantity::Traffic(..) => (consts::T_PVAR_CLASS_SIZE, consts::UNSIGNED_LONG_LONG),
            Quantity::Total(_, Unit::Count) => (consts::T_PVAR_CLASS_COUNTER, consts::UNSIGNED_LONG_LONG),
            Quantity::Total(_, Unit::Bytes) => (consts::T_PVAR_CLASS_AGGREGATE, consts::UNSIGNED_LONG_LONG),
            Quantity::Flush => (consts::T_PVAR_CLASS_GENERIC, consts::CHAR),
        };
        let is_of_files = matches!(quantity, Quantity::Total(Total::FileReads | Total::FileWrites, _));
        Self {
            class,
            datatype,
            is_bound: !is_of_files
                && matches!(quantity, Quantity::QueueByRank(_) | Quantity::Traffic(..) | Quantity::Total(..)),
            is_continuous: quantity.topic() != volley_params::Topic::Monitoring,
            is_writable: is_of_files || quantity == Quantity::Flush,
            is_atomic: is_of_files,
        }
    }
}

fn switch_counting(on: bool) -> Result {
    match runtime::started() {
        Some(engine) => engine.monitor().switch(on),
        None if on && controls::current()?.pml_monitoring_enable > 0 => {}
        None => controls::change("pml_monitoring_enable", if on { "2" } else { "0" })?,
    }
    Ok(())
}

pub(super) struct Measure {
    pub quantity: Quantity,
    comm: Option<Arc<volley_engine::Comm>>,
    is_started: bool,
    /// What a read gives once they are [brought up to date](Self::update).
    values: Vec<u64>,
    /// The engine's total at the last update. A handle to a total adds up its growth while it is started.
    base: u64,
}

impl Measure {
    pub fn new(quantity: Quantity, comm: Option<Arc<volley_engine::Comm>>) -> Self {
        let count = match (quantity, &comm) {
            (Quantity::QueueByRank(_) | Quantity::Traffic(..), Some(comm)) => comm.peers().size() as usize,
            (Quantity::Flush, _) => 0,
            _ => 1,
        };
        Self { quantity, comm, is_started: Traits::of(quantity).is_continuous, values: vec![0; count], base: 0 }
    }

    pub fn traits(&self) -> Traits {
        Traits::of(self.quantity)
    }

    pub fn count(&self) -> Result<usize> {
        Ok(match self.quantity {
            Quantity::Flush => controls::current()?.pml_monitoring_filename.len(),
            _ => self.values.len(),
        })
    }

    /// The engine's figures, unless it has not started.
    fn sample(&self) -> Option<Vec<u64>> {
        let (engine, comm) = (runtime::started()?, self.comm.as_deref());
        let pick = |tally: Tally, unit| if unit == Unit::Count { tally.count } else { tally.bytes };
        Some(match self.quantity {
            Quantity::QueueByRank(queue) => comm?.queue_by_rank(queue),
            Quantity::QueueLength(queue) => vec![engine.queue_length(queue)],
            Quantity::HeldBytes => vec![engine.held_bytes()],
            Quantity::Traffic(kind, unit) => {
                let peers = engine.monitor().snapshot().peers;
                let of = |process: volley_engine::Process| {
                    let found = peers.binary_search_by_key(&process.rank, |peer| peer.rank).ok();
                    let peer = &peers[found.filter(|_| process.job == engine.process().job)?];
                    Some(match kind {
                        PerPeer::Messages => peer.program,
                        PerPeer::OneSidedSent => peer.rma_sent,
                        PerPeer::OneSidedFetched => peer.rma_fetched,
                        PerPeer::Collectives => peer.collective,
                    })
                };
                comm?.peers().processes().map(|process| pick(of(process).unwrap_or_default(), unit)).collect()
            }
            Quantity::Total(total, unit) => {
                let monitor = engine.monitor();
                let tally = match total {
                    Total::OneToAll => monitor.collectives(comm?).one_to_all,
                    Total::AllToOne => monitor.collectives(comm?).all_to_one,
                    Total::AllToAll => monitor.collectives(comm?).all_to_all,
                    Total::FileReads => monitor.files().0,
                    Total::FileWrites => monitor.files().1,
                };
                vec![pick(tally, unit)]
            }
            Quantity::Flush => return None,
        })
    }

    pub fn update(&mut self) {
        let Some(sample) = self.is_started.then(|| self.sample()).flatten() else { return };
        if let Quantity::Total(..) = self.quantity {
            let growth = sample[0].saturating_sub(std::mem::replace(&mut self.base, sample[0]));
            self.values[0] = self.values[0].wrapping_add(growth);
        } else {
            self.values = sample;
        }
    }

    /// Has a total grow from what the engine holds now.
    pub fn rebase(&mut self) {
        if let Quantity::Total(..) = self.quantity {
            self.base = self.sample().map_or(0, |sample| sample[0]);
        }
    }

    pub fn start(&mut self) -> Result {
        if self.is_started {
            return Ok(());
        }
        if self.quantity == Quantity::Flush {
            controls::change("pml_monitoring_enable_output", "0")?;
        }
        self.rebase();
        switch_counting(true)?;
        self.is_started = true;
        Ok(())
    }

    /// As in Open MPI, to stop one of its counters stops the whole process's counting. A flush that fails leaves its
    /// handle started, to be tried again.
    pub fn stop(&mut self) -> Result {
        match self.quantity {
            _ if !self.is_started => {}
            Quantity::Flush => {
                let flushed = runtime::started().map_or(Ok(()), |engine| engine.flush_counts());
                flushed.map_err(|cause| error!(T_ERR_PVAR_NO_STARTSTOP, "{cause}; the counts are kept"))?;
            }
            Quantity::Total(Total::FileReads | Total::FileWrites, _) => self.update(),
            _ => {
                switch_counting(false)?;
                self.update();
            }
        }
        self.is_started = false;
        Ok(())
    }

    pub fn read(&mut self, buf: Arg) -> Result {
        self.update();
        let values = self.values.iter().copied();
        match self.traits().datatype {
            consts::CHAR => Ok(()),
            consts::UNSIGNED => give_values(buf, values.map(|value| u32::try_from(value).unwrap_or(u32::MAX))),
            _ => give_values(buf, values),
        }
    }

    /// Zeroes what the last update left.
    pub fn clear(&mut self) {
        self.values.fill(0);
    }

    pub fn write(&mut self, buf: Arg) -> Result {
        if self.quantity == Quantity::Flush {
            let prefix = if buf.word() == 0 { String::new() } else { take_text(buf)? };
            return controls::change("pml_monitoring_filename", &prefix);
        }
        self.update();
        // SAFETY: the other variables that can be written are one MPI_UNSIGNED_LONG_LONG each.
        self.values[0] = unsafe { buf.not_null()?.pointer::<u64>().read_unaligned() };
        Ok(())
    }
}
