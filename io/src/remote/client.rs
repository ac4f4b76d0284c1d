//! Single HTTP requests: connections, TLS, redirects, stalls, and the pauses between tries.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url, redirect};
use tokio::sync::Semaphore;
use wds_core::{Bytes, Error, Kind, Options, Result};

use super::fault::{Fault, Outlook, Tried};
use super::tls;
use crate::failure::stalled;
use crate::meters::Meters;
use crate::retry::{Limits, Retries, patience};

/// A job that has been running is worth waiting for.
const USUAL_RETRY_TIMEOUT: Duration = Duration::from_secs(900);
const USUAL_RETRIES: u64 = 10;
/// Before any server has answered, a failure to connect is most likely a wrong address.
const USUAL_RETRIES_UNREACHED: u64 = 2;
const USUAL_STALL_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_CONNECTING: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);
const MOST_REDIRECTS: usize = 10;
const LONGEST_REFUSAL: usize = 8 << 10;

pub(super) struct Client {
    /// For http, for https, and for neither a proxy nor TLS. Loading certificates takes a while.
    pools: [OnceLock<Result<reqwest::Client>>; 3],
    /// One for each transfer under way.
    pub connections: Semaphore,
    pub patience: Option<Duration>,
    limits: Option<Limits>,
    history: Arc<History>,
    /// The authorities to trust in place of the system's.
    bundle: Option<PathBuf>,
    pub meters: Arc<Meters>,
}

#[derive(Default)]
struct History {
    has_been_answered: AtomicBool,
    has_been_served: AtomicBool,
}

/// A request without a body.
#[derive(Clone)]
pub(super) struct Ask {
    pub method: Method,
    pub url: Url,
    /// These go to no other host than that of the URL.
    pub private: HeaderMap,
    pub public: HeaderMap,
}

impl Client {
    pub fn new(options: &Options, meters: Arc<Meters>) -> Self {
        Self {
            pools: Default::default(),
            connections: Semaphore::new(options.connections.clamp(1, 1 << 16) as usize),
            patience: patience(options.stall_timeout.or(Some(USUAL_STALL_TIMEOUT))),
            limits: Limits::chosen(options),
            history: Arc::default(),
            bundle: None,
            meters,
        }
    }

    /// One like it, with connections of its own, that trusts the authorities in a file.
    pub fn trusting(&self, bundle: PathBuf) -> Self {
        let connections = Semaphore::new(self.connections.available_permits().max(1));
        let (history, meters) = (self.history.clone(), self.meters.clone());
        Self {
            pools: Default::default(),
            connections,
            history,
            bundle: Some(bundle),
            meters,
            ..*self
        }
    }

    pub fn request(&self, method: Method, url: Url, is_direct: bool) -> Tried<RequestBuilder> {
        let is_secure = url.scheme() == "https";
        let pool = &self.pools[if is_secure { 1 } else { 2 * usize::from(is_direct) }];
        let pool = pool.get_or_init(|| {
            let route = if is_direct && !is_secure { Route::Direct } else { Route::Usual };
            connection_pool(is_secure, route, self.bundle.as_deref(), self.patience)
        });
        self.meters.count(|counters| counters.requests += 1);
        Ok(pool.as_ref().map_err(Clone::clone)?.request(method, url))
    }

    /// Follows redirects. The response is a success, or says that the range does not exist.
    pub async fn ask(&self, ask: Ask) -> Tried<Response> {
        self.follow(ask, false).await.map(|(response, _)| response)
    }

    /// Where its redirects end, or first lead to another host, which is not asked.
    pub async fn locate(&self, ask: Ask) -> Tried<Url> {
        self.follow(ask, true).await.map(|(_, url)| url)
    }

    async fn follow(&self, ask: Ask, stays_on_host: bool) -> Tried<(Response, Url)> {
        let Ask { method, mut url, mut private, public } = ask;
        let secrets = secrets(&url, &private);
        for _ in 0..=MOST_REDIRECTS {
            let request = self.request(method.clone(), url.clone(), false)?;
            let sent = request.headers(private.clone()).headers(public.clone()).send();
            let response = self.unless_stalled(sent).await?;
            let location =
                response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
            let Some(next) =
                location.and_then(|next| url.join(str::from_utf8(next.as_bytes()).ok()?).ok())
            else {
                return Ok((self.accepted(response, &secrets).await?, url));
            };
            if !["http", "https"].contains(&next.scheme()) {
                break;
            } else if !may_share_credentials(&url, &next) {
                if stays_on_host {
                    return Ok((response, next));
                }
                private.clear();
            }
            url = next;
        }
        Err(Error::new(Kind::Io, "the server's redirects lead nowhere", "Check the address").into())
    }

    /// A server has worked that is asked through other connections.
    pub fn note_served(&self) {
        self.history.has_been_served.store(true, Relaxed);
    }

    pub async fn accepted(&self, mut response: Response, secrets: &[String]) -> Tried<Response> {
        self.history.has_been_answered.store(true, Relaxed);
        let status = response.status();
        if status.is_success() || status == StatusCode::RANGE_NOT_SATISFIABLE {
            self.note_served();
            return Ok(response);
        }
        let mut body = Vec::new();
        while body.len() < LONGEST_REFUSAL
            && let Ok(Some(chunk)) = self.chunk(&mut response).await
        {
            body.extend_from_slice(&chunk);
        }
        Err(Fault::of_refusal(status, response.headers(), &String::from_utf8_lossy(&body), secrets))
    }

    /// `None` is the body's end.
    pub async fn chunk(&self, response: &mut Response) -> Tried<Option<Bytes>> {
        self.unless_stalled(response.chunk()).await
    }

    pub async fn body(&self, response: &mut Response) -> Tried<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk(response).await? {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    async fn unless_stalled<T>(&self, step: impl Future<Output = reqwest::Result<T>>) -> Tried<T> {
        let Some(patience) = self.patience else { return step.await.map_err(Fault::of_connection) };
        let outcome = tokio::time::timeout(patience, step).await;
        outcome
            .map_err(|_| Fault::passing(stalled("the server", patience)))?
            .map_err(Fault::of_connection)
    }

    /// Waits until it is time for the next try, or fails if there is to be none.
    pub async fn recover(&self, fault: Fault, retries: &mut Retries) -> Tried<()> {
        let asked = match fault.outlook {
            Outlook::Passing(asked) if asked <= self.longest_pause() => asked,
            Outlook::Unreached => Duration::ZERO,
            Outlook::Passing(_) | Outlook::Final => return Err(fault),
        };
        let limits = self.limits.unwrap_or_else(|| self.usual_limits(fault.outlook));
        let Some(pause) = retries.next_pause((&fault.error, asked), limits, &self.meters) else {
            return Err(Fault { error: retries.give_up(fault.error), ..fault });
        };
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        Ok(())
    }

    fn longest_pause(&self) -> Duration {
        let chosen = self.limits.map(|limits| limits.time).filter(|time| *time < Duration::MAX);
        chosen.unwrap_or(LONGEST_RETRY_AFTER)
    }

    fn usual_limits(&self, outlook: Outlook) -> Limits {
        if self.history.has_been_served.load(Relaxed) {
            return Limits { tries: u64::MAX, time: USUAL_RETRY_TIMEOUT };
        }
        let is_unheard_of =
            outlook == Outlook::Unreached && !self.history.has_been_answered.load(Relaxed);
        Limits::of_tries(if is_unheard_of { USUAL_RETRIES_UNREACHED } else { USUAL_RETRIES })
    }

    pub async fn retrying<T, F: Future<Output = Tried<T>>>(
        &self,
        mut attempt: impl FnMut() -> F,
    ) -> Tried<T> {
        let mut retries = Retries::default();
        loop {
            match attempt().await {
                Err(fault) => self.recover(fault, &mut retries).await?,
                done => return done,
            }
        }
    }
}

pub(super) fn may_share_credentials(from: &Url, to: &Url) -> bool {
    let is_upgrade =
        to.scheme() == "https" && from.host() == to.host() && from.port().or(to.port()).is_none();
    from.origin() == to.origin() || is_upgrade
}

/// The words of a request that could be credentials.
pub(super) fn secrets(url: &Url, headers: &HeaderMap) -> Vec<String> {
    const SHORTEST: usize = 6;
    let values =
        url.query().unwrap_or_default().split('&').filter_map(|pair| pair.rsplit('=').next());
    let tokens = headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
    let words = values.chain(tokens).chain(url.password()).map(String::from);
    let decoded = url.query_pairs().map(|(_, value)| value.into_owned());
    words.chain(decoded).filter(|word| word.len() >= SHORTEST).collect()
}

pub(super) enum Route<'a> {
    /// Through the proxy that the environment names, if any.
    Usual,
    Direct,
    /// Directly, to one of a name's addresses.
    Pinned(&'a str, SocketAddr),
}

/// HTTP/1.1, since stores limit each connection and HTTP/2 would use only one.
pub(super) fn connection_pool(
    is_secure: bool,
    route: Route,
    bundle: Option<&Path>,
    patience: Option<Duration>,
) -> Result<reqwest::Client> {
    let failed = |error: &dyn std::fmt::Display| {
        Error::new(Kind::Io, format!("cannot set up HTTP: {error}"), "Check the proxy's variables")
    };
    let tls = tls::config(if is_secure { tls::authorities(bundle)? } else { Vec::new() })?;
    let builder =
        reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .http1_only()
            // Before the stall time-out, so that a host which is not there counts as unreached.
            .connect_timeout(patience.map_or(LONGEST_CONNECTING, |patience| {
                patience.mul_f64(0.9).min(LONGEST_CONNECTING)
            }))
            .redirect(redirect::Policy::none())
            .user_agent(concat!("wds/", env!("CARGO_PKG_VERSION")));
    let builder = match route {
        Route::Usual => builder,
        Route::Direct => builder.no_proxy(),
        Route::Pinned(name, address) => builder.no_proxy().resolve(name, address),
    };
    builder.build().map_err(|error| failed(&error))
}
