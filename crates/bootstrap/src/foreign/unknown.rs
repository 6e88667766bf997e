//! Launchers that Volley cannot talk to. Under them, each rank would otherwise run as a job of its own.

use crate::{Error, Result};

/// The launcher, and its variables for the job's size and the rank. Specific ones come before general ones.
const LAUNCHERS: [(&str, &str, &str); 6] = [
    ("Open MPI's mpirun", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("MVAPICH's mpirun_rsh", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"),
    ("Flux", "FLUX_JOB_SIZE", "FLUX_TASK_RANK"),
    ("IBM's jsrun", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_RANK"),
    ("Hydra (the mpiexec of MPICH and Intel MPI) or another PMI launcher", "PMI_SIZE", "PMI_RANK"),
    ("Slurm's srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
];

/// Fails if this process is one of several that another launcher started.
pub(super) fn refuse_launchers(lookup: impl Fn(&str) -> Option<String>) -> Result<()> {
    let number = |variable| lookup(variable).and_then(|value| value.parse::<u32>().ok());
    let refuse = |launcher, variable, rank| {
        Err(Error::ForeignLauncher { launcher, variable, is_first: number(rank).unwrap_or(0) == 0 })
    };
    // `srun --mpi=pmi2` sets PMI's variables too, while Hydra may itself run as a step of Slurm.
    let pmi_is_slurms = lookup("MPI_LOCALNRANKS").is_none() && lookup("SLURM_STEP_NUM_TASKS").is_some();
    let known = LAUNCHERS.into_iter().filter(|&(_, size, _)| !(size == "PMI_SIZE" && pmi_is_slurms));
    match known.filter_map(|launcher| Some((launcher, number(launcher.1)?))).next() {
        Some(((launcher, size, rank), 2..)) => refuse(launcher, size, rank),
        Some(_) => Ok(()),
        // These two do not tell the job's size.
        None if lookup("PMIX_RANK").is_some() => refuse("a PMIx launcher", "PMIX_RANK", "PMIX_RANK"),
        None if lookup("PMI_PORT").is_some() => refuse("a PMI launcher", "PMI_PORT", "PMI_ID"),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(environment: &str) -> Option<(&'static str, bool)> {
        let lookup = |wanted: &str| {
            environment.split(' ').find_map(|pair| Some(pair.strip_prefix(wanted)?.strip_prefix('=')?.to_owned()))
        };
        match refuse_launchers(lookup) {
            Err(Error::ForeignLauncher { variable, is_first, .. }) => Some((variable, is_first)),
            _ => None,
        }
    }

    #[test]
    fn the_nearest_launcher_of_several_ranks_is_named() {
        assert_eq!(verdict("OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=1"), Some(("OMPI_COMM_WORLD_SIZE", false)));
        assert_eq!(verdict("PMI_SIZE=4 PMI_RANK=0 MPI_LOCALNRANKS=4 SLURM_STEP_NUM_TASKS=1"), Some(("PMI_SIZE", true)));
        assert_eq!(verdict("PMI_SIZE=4 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0"), Some(("SLURM_STEP_NUM_TASKS", true)));
        assert_eq!(verdict("PMIX_RANK=3"), Some(("PMIX_RANK", false)));
    }

    #[test]
    fn one_rank_or_a_batch_script_may_run_alone() {
        assert_eq!(verdict("OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0"), None);
        assert_eq!(verdict("SLURM_NTASKS=8 SLURM_PROCID=0"), None);
    }
}
