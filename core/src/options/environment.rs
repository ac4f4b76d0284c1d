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
        if !self.rank_from_environment || (self.rank, self.world_size) != (0, 1) {
            return Ok(options);
        }
        let number = |name: &str| {
            let value = surroundings.variable(name).filter(|value| !value.trim().is_empty())?;
            let problem = format!("the variable {name} holds \"{value}\"");
            Some(value.trim().parse().map_err(|_| Error::usage(problem, "Give it a whole number")))
        };
        if let Some((rank, count)) =
            VARIABLES.iter().find_map(|(rank, count)| number(rank).zip(number(count)))
        {
            (options.rank, options.world_size) = (rank?, count?);
        } else if ["RANK", "WORLD_SIZE"].iter().any(|name| number(name).is_some()) {
            // Every process would take itself for the only one.
            return Err(Error::usage("only one of RANK and WORLD_SIZE is set", "Set both"));
        }
        options.validate().map(|()| options)
    }
}
