//! How a communicator's ranks are arranged by node.
//!
//! The ranks of a node form teams of modest size. The first of each team is in a team of the node's leaders, and the
//! first of each node in a team that spans the nodes. A team of one rank is left out.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hashbrown::HashMap;

use super::desk::Desk;
use super::team::{LARGEST_TEAM, Team};
use crate::directory::NodeId;
use crate::{Comm, Result};

/// A team asks for desks in this operation, so a short-lived one never pays for them. It tries again ever less often.
const USES_BEFORE_DESK: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Neighbors,
    Node,
    Job,
}

/// One of the teams that a rank is in.
pub(super) struct Tier {
    desk: OnceLock<Desk>,
    level: Level,
    /// Ranks of the communicator, ascending; `None` for all.
    members: Option<Vec<u32>>,
    pub rank: u32,
    /// Whether the members stand for all ranks between them.
    pub is_top: bool,
    uses: AtomicU32,
}

impl Tier {
    fn new(level: Level, members: Option<Vec<u32>>, rank: u32, is_top: bool) -> Self {
        Tier { desk: OnceLock::new(), level, members, rank, is_top, uses: AtomicU32::new(0) }
    }

    pub fn team<'a>(&'a self, whole: Team<'a>) -> Team<'a> {
        self.members.as_ref().map_or(whole, |members| whole.part(members, self.rank))
    }

    /// The team's desk for one operation, if it has one or now gets one. All members get the same answer.
    pub async fn desk(&self, comm: &Comm, whole: Team<'_>) -> Result<Option<&Desk>> {
        if self.desk.get().is_none() && self.level != Level::Job {
            let uses = self.uses.load(Relaxed).wrapping_add(1);
            self.uses.store(uses, Relaxed);
            if uses >= USES_BEFORE_DESK
                && uses.is_power_of_two()
                && let Some(desk) = Box::pin(Desk::arrange(comm, self.team(whole))).await?
            {
                self.desk.get_or_init(|| desk);
            }
        }
        Ok(self.desk.get())
    }
}

/// A rank's teams, from the lowest up.
pub(super) struct Tiers {
    lowest: Tier,
    higher: Vec<Tier>,
    /// The ranks on this node, and how many of them form a team; unused if one team has all ranks.
    locals: Vec<u32>,
    width: usize,
    /// For a node's leader: the place of each node's in the team that spans them.
    places: HashMap<NodeId, u32>,
    /// Whether each node's ranks are consecutive, so that the tiers keep operands in rank order.
    pub keeps_order: bool,
}

impl Tiers {
    pub fn new(comm: &Comm) -> Self {
        let node_of = |rank| comm.engine().node_of(comm.group().process(rank));
        let (me, size, here) = (comm.rank(), comm.size(), node_of(comm.rank()));
        if size <= LARGEST_TEAM && (0..size).all(|rank| node_of(rank) == here) {
            let lowest = Tier::new(if size > 1 { Level::Neighbors } else { Level::Job }, None, me, true);
            return Tiers {
                lowest,
                higher: Vec::new(),
                locals: Vec::new(),
                width: 0,
                places: HashMap::new(),
                keeps_order: true,
            };
        }
        let (mut locals, mut leaders, mut places, mut runs) = (Vec::new(), Vec::new(), HashMap::new(), 0);
        let mut previous = None;
        for (rank, node) in (0..size).map(|rank| (rank, node_of(rank))) {
            if node == here {
                locals.push(rank);
            }
            if previous.replace(node) != Some(node) {
                runs += 1;
                if places.try_insert(node, leaders.len() as u32).is_ok() {
                    leaders.push(rank);
                }
            }
        }
        let (is_one_node, keeps_order) = (leaders.len() == 1, runs == leaders.len());
        if locals[0] != me {
            places = HashMap::new();
        }
        let width = if locals.len() <= LARGEST_TEAM as usize { locals.len() } else { (locals.len() - 1).isqrt() + 1 };

        let mut teams: Vec<_> = locals.chunks(width).map(|team| (Level::Neighbors, team.to_vec(), false)).collect();
        teams.push((Level::Node, locals.iter().copied().step_by(width).collect(), is_one_node));
        teams.push((Level::Job, leaders, true));
        let mut tiers = teams.into_iter().filter_map(|(level, members, is_top)| {
            let rank = members.binary_search(&me).ok().filter(|_| members.len() > 1)?;
            Some(Tier::new(level, Some(members).filter(|members| members.len() < size as usize), rank as u32, is_top))
        });
        let lowest = tiers.next().expect("a rank has company on its node, or else leads it");
        Tiers { lowest, higher: tiers.collect(), locals, width, places, keeps_order }
    }

    /// Gives `MPI_COMM_WORLD` the desks that are set aside for it.
    pub fn with_desks_of_world(self, comm: &Comm, whole: Team) -> Self {
        for tier in self.iter().filter(|tier| tier.level != Level::Job) {
            if let Some(desk) = Desk::of_world(comm, tier.team(whole), tier.level as u32) {
                tier.desk.get_or_init(|| desk);
            }
        }
        self
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Tier> {
        std::iter::once(&self.lowest).chain(&self.higher)
    }

    /// The one team of all ranks, if there is no other.
    #[inline(always)]
    pub fn sole(&self) -> Option<&Tier> {
        self.lowest.members.is_none().then_some(&self.lowest)
    }

    #[inline(always)]
    pub fn sole_desk(&self) -> Option<&Desk> {
        self.sole()?.desk.get()
    }

    #[inline(always)]
    pub fn may_have_desks(&self) -> bool {
        self.lowest.level != Level::Job
    }

    /// The rank that stands for one of this node's ranks in the top team, unless that team has all ranks.
    pub fn top_member_for(&self, comm: &Comm, rank: u32) -> Option<u32> {
        let place = self.locals.binary_search(&rank).ok()?;
        let is_one_node = self.locals.len() == comm.size() as usize;
        Some(self.locals[if is_one_node { place - place % self.width } else { 0 }])
    }

    /// The member of a team through which data from `root` comes.
    pub fn source(&self, comm: &Comm, tier: &Tier, root: u32) -> u32 {
        let Some(members) = &tier.members else { return root };
        let node_of = |rank| comm.engine().node_of(comm.group().process(rank));
        let member = match tier.level {
            Level::Neighbors => members.binary_search(&root).ok(),
            Level::Node => self.locals.binary_search(&root).ok().map(|place| place / self.width),
            Level::Job => self.places.get(&node_of(root)).map(|&place| place as usize),
        };
        member.unwrap_or(0) as u32
    }
}
