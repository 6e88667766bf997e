//! What a host knows of one job.

use std::collections::HashMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use volley_bootstrap::limits;
use volley_bootstrap::protocol::{Layout, TICKET_VARIABLE};

use super::inquiries::Witness;
use crate::failure::{Failure, NO_PROGRAM};
use crate::plan::Share;
use crate::plan::hosts::host_name;
use crate::run::messages::Launch;

const RANK_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"];
const SIZE_VARIABLES: [&str; 4] = ["OMPI_COMM_WORLD_SIZE", "OMPI_WORLD_SIZE", "OMPI_MCA_num_procs", "PMI_SIZE"];
const LOCAL_RANK_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK", "MPI_LOCALRANKID"];
const LOCAL_SIZE_VARIABLES: [&str; 2] = ["OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"];

pub struct LocalJob {
    pub launch: Launch,
    pub share: Share,
    nodes: Vec<u32>,
    /// Of all ranks, so that a lookup does not leave the host.
    pub addresses: HashMap<u32, Vec<u8>>,
    /// The ranks in the barrier, and the serials of their questions.
    pub waiting: Vec<(u32, u32)>,
    pub witnesses: HashMap<u32, Witness>,
}

impl LocalJob {
    pub fn new(launch: Launch, share: Share) -> Self {
        let nodes = volley_bootstrap::number_nodes(launch.job.places.iter().map(|place| place.host));
        Self { launch, share, nodes, addresses: HashMap::new(), waiting: Vec::new(), witnesses: HashMap::new() }
    }

    pub fn layout(&self, rank: u32) -> Layout {
        let job = &self.launch.job;
        Layout {
            appnum: job.places[rank as usize].appnum,
            universe_size: job.universe_size,
            nodes: self.nodes.clone(),
            crowded: self.share.crowded,
            reports: self.launch.reports,
            parent_port: job.parent_port.clone(),
        }
    }

    fn words(&self, rank: u32) -> &[std::ffi::OsString] {
        &self.launch.job.programs[self.launch.job.places[rank as usize].appnum as usize].command
    }

    pub fn command(&self, rank: u32, local_rank: usize) -> Command {
        let (job, words) = (&self.launch.job, self.words(rank));
        let program = &self.share.programs[&job.places[rank as usize].appnum];
        let mut command = Command::new(&program.path);
        command.arg0(&words[0]).args(&words[1..]).env_clear().envs(&program.environment);
        command.envs(RANK_VARIABLES.map(|name| (name, rank.to_string())));
        command.envs(SIZE_VARIABLES.map(|name| (name, job.places.len().to_string())));
        command.envs(LOCAL_RANK_VARIABLES.map(|name| (name, local_rank.to_string())));
        command.envs(LOCAL_SIZE_VARIABLES.map(|name| (name, self.share.ranks.len().to_string())));
        command.envs([
            ("OMPI_UNIVERSE_SIZE", job.universe_size.to_string()),
            ("OMPI_NUM_APP_CTX", job.programs.len().to_string()),
            ("PMI_HOSTNAME", host_name()),
            (TICKET_VARIABLE, self.launch.ticket.for_rank(rank).to_text()),
        ]);
        crate::redirect::apply(&mut command);
        if let Some(folder) = &program.folder {
            command.current_dir(folder);
        }
        command
    }

    pub fn cannot_start(&self, rank: u32, error: &io::Error) -> Failure {
        let cure = match error.kind() {
            io::ErrorKind::NotFound => "; its interpreter is missing: check its #! line, and that it has no CRLF ends",
            _ => &limits::cure(error).map(|cure| format!("; start fewer ranks, or {cure}")).unwrap_or_default(),
        };
        let (name, host) = (self.words(rank)[0].display(), host_name());
        Failure::with_status(NO_PROGRAM, format!("cannot start '{name}' as rank {rank} on {host}: {error}{cure}"))
    }
}
