//! The rank and the number of ranks, as launchers announce them.

use crate::source::Surroundings;
use crate::{Error, Options, Result};

/// torchrun, Open MPI and Slurm. An inner launcher comes before the one that may have started it.
const VARIABLES: [(&str, &str); 3] = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
];

impl Options {
    /// Carries out `rank_from_environment`. Without a launcher's variables there is one rank.
    pub fn with_environment(&self, surroundings: &dyn Surroundings) -> Result<Self> {
        let mut options = Self { rank_from_environment: false, ..self.clone() };
        if !self.rank_from_environment || self.rank != 0 {
            return Ok(options);
        }
        if self.world_size == 1 {
            (options.rank, options.world_size) = launched_as(surroundings)?.unwrap_or((0, 1));
            return options.validate().map(|()| options);
        }
        // A rank of 0 may be only the default, with which every process would read the same share.
        match launched_as(surroundings) {
            Ok(Some((rank @ 1.., count))) if count == self.world_size => Err(Error::usage(
                format!("`world_size` is set with rank 0, but the launcher made this rank {rank}"),
                "Leave out `world_size`, or give `rank` and leave out `rank_from_environment`",
            )),
            _ => Ok(options),
        }
    }
}

fn launched_as(surroundings: &dyn Surroundings) -> Result<Option<(u64, u64)>> {
    let number = |name: &str| {
        let value = surroundings.variable(name).filter(|value| !value.trim().is_empty())?;
        let problem = format!("the variable {name} holds \"{value}\"");
        Some(value.trim().parse().map_err(|_| Error::usage(problem, "Give it a whole number")))
    };
    match VARIABLES.iter().find_map(|(rank, count)| number(rank).zip(number(count))) {
        Some((rank, count)) => Ok(Some((rank?, count?))),
        // Every process would take itself for the only one.
        None if ["RANK", "WORLD_SIZE"].iter().any(|name| number(name).is_some()) => {
            Err(Error::usage("only one of RANK and WORLD_SIZE is set", "Set both"))
        }
        None => Ok(None),
    }
}
