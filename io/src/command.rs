//! What a `pipe:` command writes. If it fails, it can be run again, and what it gave before is skipped.

use std::fs::File;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use crc32fast::Hasher;
use wds_core::{Bytes, Error, Kind, Options, Result};

use crate::failure::{cannot, check_status, stalled};
use crate::meters::Meters;
use crate::pool::{CHUNK, Pool};
use crate::retry::{Limits, Retries, patience};
use crate::unix::{Interrupt, Subprocess};

/// The shell's statuses for a program that it cannot find or start.
const HOPELESS: [i32; 2] = [126, 127];

/// Dropping it ends the command.
pub(crate) struct CommandStream {
    command: String,
    run: Run,
    /// The count and the checksum of the bytes that have been passed on.
    delivered: (u64, u32),
    retries: Retries,
    limits: Limits,
    patience: Option<Duration>,
    meters: Arc<Meters>,
}

struct Run {
    process: Subprocess,
    output: File,
    position: u64,
    checksum: Hasher,
    is_hopeless: bool,
}

impl Run {
    fn start(command: &str) -> Result<Self> {
        let (process, output) =
            Subprocess::spawn(command).map_err(|error| cannot("start the command", &error))?;
        Ok(Self { process, output, position: 0, checksum: Hasher::new(), is_hopeless: false })
    }
}

impl CommandStream {
    pub fn start(command: &str, options: &Options, meters: Arc<Meters>) -> Result<Self> {
        Ok(Self {
            command: command.to_owned(),
            run: Run::start(command)?,
            delivered: (0, 0),
            retries: Retries::default(),
            limits: Limits::chosen(options).unwrap_or(Limits::of_tries(0)),
            patience: patience(options.stall_timeout),
            meters,
        })
    }

    /// `None` is the end.
    pub fn next_chunk(&mut self, pool: &Arc<Pool>, interrupt: &Interrupt) -> Result<Option<Bytes>> {
        loop {
            let failure = match self.next_of_run(pool, interrupt) {
                Err(error) if !self.run.is_hopeless && !interrupt.is_raised() => error,
                outcome => return outcome,
            };
            let Some(pause) =
                self.retries.next_pause((&failure, Duration::ZERO), self.limits, &self.meters)
            else {
                return Err(self.retries.give_up(failure));
            };
            interrupt.sleep(pause).map_err(|error| cannot("run the command again", &error))?;
            self.run = Run::start(&self.command)?;
        }
    }

    fn next_of_run(&mut self, pool: &Arc<Pool>, interrupt: &Interrupt) -> Result<Option<Bytes>> {
        loop {
            let (run, repeated) = (&mut self.run, self.delivered.0);
            let size = if run.position < repeated {
                (repeated - run.position).min(CHUNK as u64) as usize
            } else {
                CHUNK
            };
            let chunk =
                pool.fill(size, |buffer| interrupt.read(&run.output, buffer, self.patience));
            let chunk = chunk.map_err(|error| match self.patience {
                Some(patience) if error.kind() == ErrorKind::TimedOut => {
                    stalled("the command", patience)
                }
                _ => cannot("read the stream", &error),
            })?;
            if chunk.is_empty() {
                let status = run.process.wait(interrupt);
                run.is_hopeless = status
                    .as_ref()
                    .map_or(true, |status| HOPELESS.map(Some).contains(&status.code()));
                check_status(status)?;
                return if run.position < repeated { self.differs() } else { Ok(None) };
            }
            run.position += chunk.len() as u64;
            if self.limits.tries > 0 {
                run.checksum.update(&chunk);
            }
            let so_far = (run.position, run.checksum.clone().finalize());
            if run.position > repeated {
                self.delivered = so_far;
                self.retries.progress();
                return Ok(Some(chunk));
            } else if run.position == repeated && so_far != self.delivered {
                return self.differs();
            }
        }
    }

    fn differs<T>(&mut self) -> Result<T> {
        self.run.is_hopeless = true;
        let problem = "the command failed, and gave other bytes when it was run again";
        Err(Error::new(
            Kind::Replaced,
            problem,
            "Start again, with a command that gives the same shard each time",
        ))
    }
}
