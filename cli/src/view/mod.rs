//! `wds view`.

mod server;
mod site;

use std::io::{self, IsTerminal};
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Command, Stdio};

use wds_core::source::Location;
use wds_core::{Error, Kind};
use wds_io::Local;

use crate::flags::{OrderFlags, SOURCES};
use crate::output::Output;
use crate::report::{self, Outcome};
use server::Server;
use site::Site;

/// Someone is waiting, and can try again with a button.
const RETRIES: u64 = 2;

/// Look at shards in a browser.
///
/// It prints an address that works only on this machine, and serves until it is interrupted.
#[derive(clap::Args)]
#[command(after_help = "Example:
  wds view train.json")]
pub struct View {
    #[arg(value_name = "SOURCE", required = true, help = SOURCES)]
    sources: Vec<String>,
    /// The port on 127.0.0.1. 0 takes a free one.
    #[arg(long, value_name = "N", default_value_t = 0)]
    port: u16,
    /// Do not open a browser, even from a terminal.
    #[arg(long)]
    no_browser: bool,
    #[command(flatten)]
    flags: OrderFlags,
}

impl View {
    pub fn run(self) -> Outcome {
        let shards = self.flags.resolve(&self.sources)?;
        report::warn(shards.warnings().chain(report::missing_files(&shards)));
        let mut options = self.flags.0.with_environment(&Local)?;
        let is_remote =
            shards.get(0).is_some_and(|shard| matches!(shard.location(), Location::Remote(_)));
        if is_remote && options.retry_timeout.is_none() {
            options.retries.get_or_insert(RETRIES);
        }
        let server = Server::new(Site::new(&self.sources, &shards, &options)?, &options)?;
        let cannot_listen = |error: io::Error| {
            let problem = format!("cannot serve on port {} of 127.0.0.1: {error}", self.port);
            Error::new(Kind::Io, problem, "Choose another with --port, or leave that flag out")
        };
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).map_err(cannot_listen)?;
        let address =
            format!("http://{}/{}/", listener.local_addr().map_err(cannot_listen)?, server.token());
        let mut output = Output::new();
        output.line(&address)?;
        output.flush()?;
        if io::stdout().is_terminal() {
            report::note("press Ctrl-C to stop");
            if !self.no_browser {
                open_browser(address);
            }
        }
        Ok(server.serve(listener).map_err(cannot_listen)?)
    }
}

/// Without a display, a text browser would take over the terminal.
fn open_browser(address: String) {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let program = match std::env::var("BROWSER") {
        Ok(browser) if !browser.is_empty() => browser,
        _ if cfg!(target_os = "macos") => "open".into(),
        _ if is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") => "xdg-open".into(),
        _ => return,
    };
    std::thread::spawn(move || {
        let mut browser = Command::new(program);
        browser.arg(address).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        if !browser.status().is_ok_and(|status| status.success()) {
            report::note("no browser could be started: open the address yourself");
        }
    });
}
