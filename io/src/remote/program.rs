//! Runs a vendor's command for the credentials that it prints.

use std::process::{Command, Stdio};

/// What a shell script prints, or why it failed. The other words are its arguments, from `$0` on.
pub(super) async fn output_of(script: Vec<String>) -> Result<String, String> {
    let run = move || Command::new("/bin/sh").arg("-c").args(script).stdin(Stdio::null()).output();
    let output = tokio::task::spawn_blocking(run).await.map_err(|error| error.to_string())?;
    let output = output.map_err(|error| error.to_string())?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(complaint
        .trim()
        .lines()
        .last()
        .map_or(output.status.to_string(), |line| line.trim().into()))
}
