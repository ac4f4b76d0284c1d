//! `wds serve`.

mod admission;
mod connections;
mod metrics;
mod payload;
mod routes;

use std::io;
use std::net::TcpListener;
use std::num::NonZeroU64;

use wds_core::nodes::TOKEN_VARIABLE;
use wds_core::{Error, Kind};
use wds_io::Node;

use crate::flags::ReadingFlags;
use crate::output::Output;
use crate::report::{self, Outcome};
use admission::Admission;
use routes::Routes;

const SHORTEST_TOKEN: usize = 16;
/// Each trainer's own values count.
const CHOSEN_BY_TRAINERS: [&str; 6] = [
    "fields",
    "on_error",
    "allow_missing_end",
    "refuse_zero_tail",
    "verify_checksums",
    "max_skip_run",
];

/// Run a loader node, which reads and decodes batches for trainers on other machines.
///
/// It prints its address, which trainers name in --servers, and serves until it gets SIGTERM.
#[derive(clap::Args)]
#[command(after_help = "Example:
  wds serve train.json --listen 127.0.0.1:9000 --memory-budget 4GB")]
pub struct Serve {
    /// The same manifests that the trainers name, in the same order.
    #[arg(value_name = "MANIFEST", required = true)]
    sources: Vec<String>,
    /// Where to listen. Port 0 takes a free one. Off loopback, WDS_SERVE_TOKEN must be set.
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:9000")]
    listen: String,
    /// The most requests that it works on at once.
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=256))]
    max_requests: u16,
    /// The most samples that it serves in a second. By default there is no limit.
    #[arg(long, value_name = "N")]
    max_rate: Option<NonZeroU64>,
    /// The limit on the size of one decoded image, sound or array. Trainers may set a lower one.
    #[arg(long, value_name = "BYTES")]
    max_decoded_size: Option<String>,
    #[command(flatten)]
    flags: ReadingFlags,
}

impl Serve {
    pub fn run(self) -> Outcome {
        let cannot_listen = |error: io::Error| {
            let problem = format!("cannot serve on {}: {error}", self.listen);
            Error::new(
                Kind::Io,
                problem,
                "Give --listen an address of this machine and a free port, as in 0.0.0.0:9000",
            )
        };
        let shards = self.flags.resolve(&self.sources)?;
        report::warn(shards.warnings().chain(report::missing_files(&shards)));
        let mut options = self.flags.0;
        report::warn(
            options.idle(&CHOSEN_BY_TRAINERS, "on a loader node, since each trainer chooses it"),
        );
        self.max_decoded_size.iter().try_for_each(|size| options.set("max_decoded_size", size))?;
        let node = Node::new(shards, &options)?;

        let listener = TcpListener::bind(&self.listen).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let token = std::env::var(TOKEN_VARIABLE)
            .ok()
            .map(|token| token.trim().to_owned())
            .filter(|it| !it.is_empty());
        if !address.ip().is_loopback()
            && token.as_ref().is_none_or(|token| token.len() < SHORTEST_TOKEN)
        {
            let problem = format!(
                "other machines can reach {address}, so it needs a token of {SHORTEST_TOKEN} characters or more"
            );
            let remedy = format!(
                "Set {TOKEN_VARIABLE} here and for the trainers, to what `openssl rand -hex 16` prints"
            );
            return Err(Error::usage(problem, remedy).into());
        }
        let admission =
            Admission::new(self.max_requests.into(), node.memory_for_tasks(), self.max_rate);
        let listening = connections::Listening::new(listener).map_err(cannot_listen)?;
        let mut output = Output::new();
        output.line(format!("http://{address}"))?;
        output.flush()?;
        listening.serve(Routes::new(node, admission, token));
        Ok(())
    }
}
