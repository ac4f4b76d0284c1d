//! Credentials that expire: when they are renewed, and what happens if that fails.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use object_store::CredentialProvider;
use reqwest::Url;
use reqwest::header::HeaderMap;
use wds_core::lock;

use super::errors::denied;
use super::service::Service;
use crate::remote::fault::{Fault, Tried};
use crate::remote::program::output_of;

const RENEWAL_MARGIN: Duration = Duration::from_secs(300);
/// A source may keep giving credentials that are about to expire.
const SHORTEST_USE: Duration = Duration::from_secs(30);
/// One request waits for a renewal, and its batch with it.
const LONGEST_RENEWAL: Duration = Duration::from_secs(15);

pub(super) type Provider<T> = Arc<dyn CredentialProvider<Credential = T>>;
/// Reads an answer, which also says when the credentials expire, if ever.
pub(super) type Parse<T> = fn(&str) -> Option<(T, Option<SystemTime>)>;
/// With the time at which to ask again.
type Lease<T> = (T, Option<SystemTime>);

/// What each program has printed. It may be slow or ask for a password, so all loaders of a process share that.
static PRINTED: Mutex<BTreeMap<Vec<String>, Lease<String>>> = Mutex::new(BTreeMap::new());

/// Where credentials come from that `object_store` does not find by itself.
pub(super) enum Source {
    /// A shell script and its arguments.
    Program(Vec<String>),
    /// A service on this machine or beside it.
    Metadata(Box<Service>, Url, HeaderMap),
}

impl Source {
    /// After a refusal, what the program has printed before does not count.
    pub fn program(script: &[&str], is_renewal: bool) -> Self {
        let script = Vec::from_iter(script.iter().map(|word| word.to_string()));
        if is_renewal {
            lock(&PRINTED).remove(&script);
        }
        Self::Program(script)
    }

    pub fn giving<T: Send + Sync + 'static>(self, parse: Parse<T>) -> Provider<T> {
        Arc::new(Asked { source: self, parse, lease: Default::default() })
    }
}

struct Asked<T> {
    source: Source,
    parse: Parse<T>,
    lease: tokio::sync::Mutex<Option<Lease<Arc<T>>>>,
}

fn is_running<T>((_, until): &&Lease<T>) -> bool {
    until.is_none_or(|until| SystemTime::now() < until)
}

impl<T> Asked<T> {
    async fn renew(&self) -> Tried<Lease<Arc<T>>> {
        let script = match &self.source {
            Source::Metadata(service, url, headers) => {
                return self.read(&service.metadata(url, headers).await?);
            }
            Source::Program(script) => script,
        };
        if let Some((text, _)) = lock(&PRINTED).get(script).filter(is_running) {
            return self.read(text);
        }
        let failed = |why| denied(format!("the program that gives the credentials failed: {why}"));
        let text = output_of(script.clone()).await.map_err(failed)?;
        let lease = self.read(&text)?;
        lock(&PRINTED).insert(script.clone(), (text, lease.1));
        Ok(lease)
    }

    fn read(&self, text: &str) -> Tried<Lease<Arc<T>>> {
        let (credential, expiry) =
            (self.parse)(text).ok_or_else(|| denied("the source of the credentials gave none"))?;
        let early = |expiry: SystemTime| expiry.checked_sub(RENEWAL_MARGIN).unwrap_or(expiry);
        Ok((
            Arc::new(credential),
            expiry.map(|expiry| early(expiry).max(SystemTime::now() + SHORTEST_USE)),
        ))
    }
}

#[async_trait]
impl<T: Send + Sync> CredentialProvider for Asked<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        let mut lease = self.lease.lock().await;
        if let Some((credential, _)) = lease.as_ref().filter(is_running) {
            return Ok(credential.clone());
        }
        let failed = |fault: Fault| object_store::Error::Generic {
            store: "credentials",
            source: fault.into(),
        };
        Ok(lease.insert(self.renew().await.map_err(failed)?).0.clone())
    }
}

/// Renewal begins minutes before the end, so the last credentials are used for as long as it fails or takes.
pub(super) fn lasting<T: Send + Sync + 'static>(provider: &Provider<T>) -> Provider<T> {
    Arc::new(Lasting {
        provider: provider.clone(),
        last: Mutex::default(),
        next_try: Default::default(),
    })
}

struct Lasting<T> {
    provider: Provider<T>,
    last: Mutex<Option<Arc<T>>>,
    /// Whoever holds it is asking the provider.
    next_try: tokio::sync::Mutex<Option<Instant>>,
}

#[async_trait]
impl<T: Send + Sync> CredentialProvider for Lasting<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        let last = lock(&self.last).clone();
        let latest = match (last, self.next_try.try_lock()) {
            (None, _) => self.provider.get_credential().await?,
            (Some(last), Ok(mut next_try))
                if next_try.is_none_or(|time| time <= Instant::now()) =>
            {
                let start = Instant::now();
                let Ok(Ok(latest)) =
                    tokio::time::timeout(LONGEST_RENEWAL, self.provider.get_credential()).await
                else {
                    *next_try = Some(Instant::now() + Duration::from_secs(1) + 4 * start.elapsed());
                    return Ok(last);
                };
                latest
            }
            (Some(last), _) => return Ok(last),
        };
        Ok(lock(&self.last).insert(latest).clone())
    }
}

impl<T> fmt::Debug for Asked<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("credentials")
    }
}

impl<T> fmt::Debug for Lasting<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.provider.fmt(f)
    }
}
