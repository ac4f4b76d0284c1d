//! The servers that the option `servers` stands for, and which of them is asked next.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::Url;
use wds_core::nodes::BATCHES_PATH;
use wds_core::{Error, Kind, Result, lock};

use crate::remote::client::{Route, connection_pool};
use crate::remote::fault::{Fault, Outlook, Tried};

/// An autoscaler adds and removes addresses.
const BETWEEN_LOOKUPS: Duration = Duration::from_secs(10);
const SHORTEST_REST: Duration = Duration::from_millis(200);

pub(super) struct Roster {
    urls: Vec<Url>,
    servers: Mutex<Vec<Arc<Server>>>,
    next_lookup: tokio::sync::Mutex<Instant>,
}

/// One address of one name.
pub(super) struct Server {
    pub url: Url,
    address: SocketAddr,
    pub connections: reqwest::Client,
    requests: AtomicUsize,
    /// Until when others are preferred, and for how long that was.
    rest: Mutex<Option<(Instant, Duration)>>,
}

/// A server counts as loaded for as long as this lives.
pub(super) struct Turn(pub Arc<Server>);

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.requests.fetch_sub(1, Relaxed);
    }
}

impl Roster {
    pub fn new(servers: &str) -> Result<Self> {
        let parse = |text: &str| {
            let url = Url::parse(&format!("{}{BATCHES_PATH}", text.trim_end_matches('/'))).ok();
            let is_plain = |url: &Url| url.username().is_empty() && url.query().is_none();
            url.filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url)).ok_or_else(|| {
                let remedy = "Give `servers` addresses such as http://HOST:9000, with commas between them";
                Error::usage("this is no address of a loader node", remedy).in_shard(text)
            })
        };
        let urls = servers.split(',').map(str::trim).map(parse).collect::<Result<_>>()?;
        Ok(Self { urls, servers: Mutex::default(), next_lookup: Instant::now().into() })
    }

    pub fn count(&self) -> usize {
        lock(&self.servers).len().max(self.urls.len())
    }

    /// Looks the names up if that is due. A name that fails keeps the addresses that it had.
    pub async fn refresh(&self) -> Tried<()> {
        let is_known = || !lock(&self.servers).is_empty();
        let mut next_lookup = match self.next_lookup.try_lock() {
            Err(_) if is_known() => return Ok(()),
            Err(_) => self.next_lookup.lock().await,
            Ok(next_lookup) => next_lookup,
        };
        if is_known() && Instant::now() < *next_lookup {
            return Ok(());
        }
        let (known, mut servers) = (lock(&self.servers).clone(), Vec::new());
        for url in &self.urls {
            let known = known.iter().filter(|server| server.url == *url);
            let place = format!(
                "{}:{}",
                url.host_str().unwrap_or_default(),
                url.port_or_known_default().unwrap_or(0)
            );
            let Ok(addresses) = tokio::net::lookup_host(place).await else {
                servers.extend(known.cloned());
                continue;
            };
            for address in addresses {
                let same = known.clone().find(|server| server.address == address).cloned();
                servers.push(same.map_or_else(|| Server::new(url, address), Ok)?);
            }
        }
        (*lock(&self.servers), *next_lookup) = (servers, Instant::now() + BETWEEN_LOOKUPS);
        let error =
            Error::new(Kind::Io, "no name of a loader node has an address", "Check `servers`");
        is_known().then_some(()).ok_or(Fault { outlook: Outlook::Unreached, ..error.into() })
    }

    /// The one with the fewest requests, of those that do not rest, apart from some.
    pub fn choose(&self, shunned: &[Arc<Server>]) -> Option<Turn> {
        let servers = lock(&self.servers);
        let others = servers.iter().filter(|it| !shunned.iter().any(|one| Arc::ptr_eq(one, it)));
        let best = others
            .min_by_key(|it| (it.is_resting(), it.requests.load(Relaxed), fastrand::u32(..)))?;
        best.requests.fetch_add(1, Relaxed);
        Some(Turn(best.clone()))
    }
}

impl Server {
    fn new(url: &Url, address: SocketAddr) -> Result<Arc<Self>> {
        let route = Route::Pinned(url.host_str().unwrap_or_default(), address);
        let connections = connection_pool(url.scheme() == "https", route, None, None)?;
        let (requests, rest) = Default::default();
        Ok(Arc::new(Self { url: url.clone(), address, connections, requests, rest }))
    }

    /// For messages.
    pub fn name(&self) -> String {
        let origin = self.url.origin().ascii_serialization();
        if self.url.domain().is_some() {
            format!("{origin} at {}", self.address.ip())
        } else {
            origin
        }
    }

    fn is_resting(&self) -> bool {
        lock(&self.rest).is_some_and(|(until, _)| Instant::now() < until)
    }

    /// Each failure in a row doubles the rest, from `least` up to `most`. Requests that fail together count once.
    pub fn rest(&self, least: Duration, most: Duration) {
        if !self.is_resting() {
            let mut rest = lock(&self.rest);
            let length = rest.map_or(SHORTEST_REST, |(_, last)| 2 * last).max(least).min(most);
            *rest = Some((Instant::now() + length, length));
        }
    }

    pub fn note_success(&self) {
        *lock(&self.rest) = None;
    }
}
