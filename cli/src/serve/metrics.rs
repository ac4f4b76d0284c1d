//! What a node has done, in the text format of Prometheus.

use std::collections::BTreeMap;
use std::fmt::Write;

use wds_core::Counters;

#[derive(Default)]
pub struct Metrics {
    /// By HTTP status.
    pub answers: BTreeMap<u16, u64>,
    pub work: Counters,
    pub bytes_sent: u64,
}

impl Metrics {
    /// `transfers` are those from the storage.
    pub fn text(&self, transfers: &Counters, (requests, memory): (u64, u64)) -> String {
        let mut text = String::from(
            "# HELP wds_answers_total Requests for batches, by status.\n# TYPE wds_answers_total counter\n",
        );
        for (status, count) in &self.answers {
            _ = writeln!(text, "wds_answers_total{{status=\"{status}\"}} {count}");
        }
        for (name, help, value) in [
            ("samples_total", "Samples served.", self.work.samples),
            ("skipped_samples_total", "Samples left out.", self.work.skipped_samples),
            ("read_bytes_total", "Bytes read from shards and offsets files.", self.work.bytes_read),
            ("sent_bytes_total", "Bytes of batches handed to the network.", self.bytes_sent),
            ("storage_requests_total", "Requests to the storage.", transfers.requests),
            ("storage_retries_total", "Those that were tried again.", transfers.retries),
            ("requests", "Requests under way.", requests),
            ("reserved_bytes", "Memory set aside for them.", memory),
        ] {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            _ = writeln!(
                text,
                "# HELP wds_{name} {help}\n# TYPE wds_{name} {kind}\nwds_{name} {value}"
            );
        }
        text
    }
}
