//! Describes what the module of each vendor is given to open a bucket, and what it gives back.

use std::sync::Arc;

use object_store::{ObjectStore, RetryConfig};

use super::service::Service;
use crate::remote::client::Client;

/// What each vendor's module makes a [`Store`] from.
#[derive(Clone)]
pub(super) struct Setup {
    pub bucket: String,
    pub is_anonymous: bool,
    pub service: Service,
    /// The store has refused the credentials that it accepted before.
    pub is_renewal: bool,
}

#[derive(Clone)]
pub(super) struct Store {
    pub objects: Arc<dyn ObjectStore>,
    /// What sets it apart from buckets of the same name elsewhere.
    pub endpoint: String,
    pub region: Option<String>,
    pub client: Arc<Client>,
}

impl Setup {
    /// Ours does the retrying. That leaves S3's habit of reporting a failure in a successful answer.
    pub fn retry_config() -> RetryConfig {
        RetryConfig { max_retries: 3, ..RetryConfig::default() }
    }
}
