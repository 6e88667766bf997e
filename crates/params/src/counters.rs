//! What tools can watch through MPI_T: performance variables and events, and the topics that group them with settings.

use crate::REGISTRY;

/// A category of MPI_T.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Messages,
    Network,
    Monitoring,
    Launcher,
}

impl Topic {
    pub const ALL: [(Self, &str, &str); 4] = [
        (Self::Messages, "messages", "Protocols, queues, windows and waiting."),
        (Self::Network, "network", "Transports, and the way to other hosts."),
        (Self::Monitoring, "monitoring", "Counts of traffic, and where they go."),
        (Self::Launcher, "launcher", "What mpirun does before the ranks start."),
    ];

    /// The topic of an entry of [`REGISTRY`].
    pub fn of_setting(index: usize) -> Self {
        REGISTRY[..=index].iter().rev().find_map(|setting| setting.opens).expect("the first setting opens a topic")
    }
}

/// Whether a variable counts operations or their bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Count,
    Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Posted,
    Unexpected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PerPeer {
    Messages,
    OneSidedSent,
    OneSidedFetched,
    Collectives,
}

/// Something that is counted from the start of a handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Total {
    OneToAll,
    AllToOne,
    AllToAll,
    FileReads,
    FileWrites,
}

/// What a performance variable shows, from which its class, type and binding follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// For each rank of a communicator.
    QueueByRank(Queue),
    /// Over all communicators.
    QueueLength(Queue),
    HeldBytes,
    Traffic(PerPeer, Unit),
    Total(Total, Unit),
    /// Not a measure: the handle that writes a phase's file.
    Flush,
}

pub struct Counter {
    pub name: &'static str,
    pub meaning: &'static str,
    pub quantity: Quantity,
}

impl Quantity {
    pub fn topic(self) -> Topic {
        match self {
            Self::QueueByRank(_) | Self::QueueLength(_) | Self::HeldBytes => Topic::Messages,
            Self::Traffic(..) | Self::Total(..) | Self::Flush => Topic::Monitoring,
        }
    }
}

/// A row with `both` is two variables, whose names end in `_count` and `_size`.
macro_rules! counters {
    ($($name:literal: $quantity:expr, $meaning:literal;)+ both: $($stem:literal: $kind:ident($of:expr), $what:literal;)+) => {
        /// Every performance variable.
        pub static COUNTERS: &[Counter] = &[
            $(Counter { name: $name, meaning: $meaning, quantity: $quantity },)+
            $(
                Counter {
                    name: concat!($stem, "_count"),
                    meaning: concat!("The number of ", $what, "."),
                    quantity: Quantity::$kind($of, Unit::Count),
                },
                Counter {
                    name: concat!($stem, "_size"),
                    meaning: concat!("The bytes of ", $what, "."),
                    quantity: Quantity::$kind($of, Unit::Bytes),
                },
            )+
        ];
    };
}

counters! {
    "pml_ob1_posted_recvq_length": Quantity::QueueByRank(Queue::Posted), "The receives that wait for each rank.";
    "pml_ob1_unexpected_msgq_length": Quantity::QueueByRank(Queue::Unexpected),
        "The messages from each rank that wait for a receive.";
    "posted_recvq_length": Quantity::QueueLength(Queue::Posted), "All receives that wait for a message.";
    "unexpected_recvq_length": Quantity::QueueLength(Queue::Unexpected), "All messages that wait for a receive.";
    "unexpected_recvq_buffer_size": Quantity::HeldBytes, "The bytes that count towards unexpected_limit.";
    "pml_monitoring_flush": Quantity::Flush,
        "Write a prefix to it. A stop then writes PREFIX.RANK.prof, and zeroes the counts.";
    both:
    "pml_monitoring_messages": Traffic(PerPeer::Messages), "messages sent to each rank";
    "osc_monitoring_messages_sent": Traffic(PerPeer::OneSidedSent), "one-sided transfers to each rank";
    "osc_monitoring_messages_recv": Traffic(PerPeer::OneSidedFetched), "one-sided transfers from each rank";
    "coll_monitoring_messages": Traffic(PerPeer::Collectives), "the blocks that collectives exchange with each rank";
    "coll_monitoring_o2a": Total(Total::OneToAll), "a communicator's one-to-all collectives, at their root";
    "coll_monitoring_a2o": Total(Total::AllToOne), "a communicator's all-to-one collectives, at their root";
    "coll_monitoring_a2a": Total(Total::AllToAll), "a communicator's all-to-all collectives";
    "io_monitoring_read": Total(Total::FileReads), "reads from files";
    "io_monitoring_write": Total(Total::FileWrites), "writes to files";
}

/// Something that happens to a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Unexpected,
    Matched,
    Rendezvous,
    Throttled,
}

impl Event {
    pub const ALL: [(Self, &str, &str); 4] = [
        (Self::Unexpected, "unexpected_message_queued", "A message has arrived before its receive."),
        (Self::Matched, "unexpected_message_matched", "A receive has taken a message that was waiting."),
        (Self::Rendezvous, "rendezvous_send_started", "A send has begun that cannot end before its receive matches."),
        (Self::Throttled, "sender_throttled", "A message exceeds unexpected_limit, so its sender is held back."),
    ];
}
