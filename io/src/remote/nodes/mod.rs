//! Asks loader nodes for batches. The steps of a dead, slow or busy one go to another.

mod receiving;
mod roster;

use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::Response;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use tokio::task::JoinSet;
use tokio::time::timeout;
use wds_core::nodes::{Answer, Report, Request, TOKEN_VARIABLE};
use wds_core::{Class, Error, Kind, Options, Result, lock};

use super::client::{Client, secrets};
use super::fault::{Fault, Outlook, Tried};
use super::runtime::{Runtime, Task};
use super::settings::variable;
use crate::failure::stalled;
use crate::recipient::{Received, Recipient};
use crate::retry::Retries;
use receiving::receive;
use roster::{Roster, Server, Turn};

/// A second server is asked once the first has taken so many times the usual time.
const SLOW_FACTOR: u32 = 4;
const SHORTEST_SLOW: Duration = Duration::from_secs(1);
const MOST_LENIENCY: u32 = 16;
/// Finding a dead server still dead costs nothing. A slow one holds the trainer up again.
const LONGEST_REST_OF_DEAD: Duration = Duration::from_secs(2);
const LONGEST_REST_OF_SLOW: Duration = Duration::from_secs(30);

pub(crate) struct Nodes {
    runtime: Arc<Runtime>,
    asker: Arc<Asker>,
}

/// A request that is under way. Dropping it gives it up.
pub(crate) struct Asking(Mutex<Task<Received>>);

impl Asking {
    pub fn recv_timeout(&self, patience: Duration) -> Result<Received, RecvTimeoutError> {
        lock(&self.0).result.recv_timeout(patience)
    }
}

impl Nodes {
    pub(super) fn new(
        options: &Options,
        runtime: Arc<Runtime>,
        client: Arc<Client>,
    ) -> Result<Self> {
        let mut headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        if let Some(token) = variable(TOKEN_VARIABLE) {
            let bad = |_| {
                Error::usage(
                    format!("{TOKEN_VARIABLE} does not fit in a header"),
                    "Use letters and digits",
                )
            };
            headers.insert(AUTHORIZATION, format!("Bearer {}", token.trim()).parse().map_err(bad)?);
        }
        let (roster, usual_time) = (Roster::new(&options.servers)?, Mutex::default());
        Ok(Self { runtime, asker: Arc::new(Asker { roster, client, headers, usual_time }) })
    }

    pub fn count(&self) -> usize {
        self.asker.roster.count()
    }

    pub fn ask(&self, mut request: Request, recipient: Arc<Recipient>) -> Asking {
        let asker = self.asker.clone();
        let task = self.runtime.spawn(async move {
            let mut answers = Vec::new();
            // A node may answer with only the first steps.
            while request.count > 0 {
                let answer = match asker.obtain(&request, &recipient).await {
                    Ok(answer) => answer,
                    Err(fault) => return (answers, Some(fault.into())),
                };
                request.count -= answer.batches.len() as u64;
                request.step += answer.batches.len() as u64 * recipient.stride;
                answers.push(answer);
            }
            (answers, None)
        });
        Asking(task.into())
    }
}

struct Asker {
    roster: Roster,
    client: Arc<Client>,
    headers: HeaderMap,
    /// From a request to its whole answer, as a moving average.
    usual_time: Mutex<Option<Duration>>,
}

impl Asker {
    /// Goes round all servers, and again after a pause unless they have all refused.
    async fn obtain(self: &Arc<Self>, request: &Request, recipient: &Recipient) -> Tried<Answer> {
        let (mut retries, mut leniency) = (Retries::default(), 1);
        loop {
            let fault = match self.round(request, recipient, leniency).await {
                Ok(answer) => return Ok(answer),
                Err(fault) => fault,
            };
            if fault.error.kind() == Kind::Busy {
                // The server has kept the request waiting already, and a growing pause would starve the earliest step.
                retries.skip_pause();
                self.client.note_served();
            } else {
                // The work may really take that long.
                leniency = (2 * leniency).min(MOST_LENIENCY);
            }
            self.client.recover(fault, &mut retries).await?;
        }
    }

    async fn round(
        self: &Arc<Self>,
        request: &Request,
        recipient: &Recipient,
        leniency: u32,
    ) -> Tried<Answer> {
        self.roster.refresh().await?;
        let (mut asked, mut faults) = (Vec::new(), Vec::new());
        let (mut racing, began) = (JoinSet::new(), Instant::now());
        loop {
            // One address may be that of a load balancer, which would choose another server.
            let again = || {
                (racing.len() == 1 && asked.len() == 1).then(|| self.roster.choose(&[])).flatten()
            };
            if let Some(turn) = self.roster.choose(&asked).or_else(again) {
                asked.push(turn.0.clone());
                racing.spawn(self.clone().send(turn, request.to_json(), leniency));
            }
            let Ok(first) = timeout(self.slow_time() * leniency, racing.join_next()).await else {
                if began.elapsed() > SLOW_FACTOR * self.slow_time() {
                    let (problem, remedy) = (
                        "no loader node answers. wds keeps waiting",
                        "Wait, or set how long with `stall_timeout`",
                    );
                    self.client.meters.warn_of_outage(Error::new(Kind::Outage, problem, remedy));
                }
                continue;
            };
            let Some(Ok((turn, start, response))) = first else { break };
            let outcome = match response {
                Ok(response) => self.take(response, (request, recipient), leniency).await,
                Err(fault) => Err(fault),
            };
            let server = &turn.0;
            match outcome {
                Ok(answer) => {
                    self.note_success(server, start, &asked, faults);
                    return Ok(answer);
                }
                // Every server would say the same.
                Err(fault) if fault.error.kind().class() == Class::Data => return Err(fault),
                Err(fault) => {
                    let is_slow =
                        start.elapsed() > self.slow_time() || fault.outlook == Outlook::Final;
                    server.rest(
                        start.elapsed(),
                        if is_slow { LONGEST_REST_OF_SLOW } else { LONGEST_REST_OF_DEAD },
                    );
                    let fault = Fault { error: fault.error.in_shard(&server.name()), ..fault };
                    faults.push((server.clone(), fault));
                }
            }
        }
        let hope = |fault: &Fault| match fault.outlook {
            Outlook::Passing(_) => 2,
            Outlook::Unreached => u8::from(self.usual_time().is_some()) * 2,
            Outlook::Final => 1,
        };
        Err(faults
            .into_iter()
            .map(|(_, fault)| fault)
            .max_by_key(hope)
            .unwrap_or_else(|| Fault::broken("no loader node is left")))
    }

    /// A node answers only when all is decoded, so two can race without taking the trainer's memory twice.
    async fn send(
        self: Arc<Self>,
        turn: Turn,
        json: Vec<u8>,
        leniency: u32,
    ) -> (Turn, Instant, Tried<Response>) {
        let (start, url) = (Instant::now(), &turn.0.url);
        self.client.meters.count(|counters| counters.requests += 1);
        let exchange = async {
            let sent = turn
                .0
                .connections
                .post(url.clone())
                .headers(self.headers.clone())
                .body(json)
                .send();
            let response = sent.await.map_err(Fault::of_connection)?;
            let (status, headers) = (response.status(), response.headers().clone());
            if status.is_success() {
                return Ok(response);
            }
            let text = response.text().await.unwrap_or_default();
            let fault = Fault::of_refusal(status, &headers, &text, &secrets(url, &self.headers));
            Err(match serde_json::from_str::<Report>(&text) {
                Ok(report) => Fault { error: report.into(), ..fault },
                Err(_) => fault,
            })
        };
        let patience = self.client.patience.map(|patience| patience * leniency);
        let response = within(patience, exchange).await;
        (turn, start, response)
    }

    async fn take(
        &self,
        response: Response,
        (request, recipient): (&Request, &Recipient),
        leniency: u32,
    ) -> Tried<Answer> {
        let patience = self.client.patience.map(|most| {
            self.usual_time().map_or(most, |_| most.min(SLOW_FACTOR * self.slow_time())) * leniency
        });
        let (answer, size) = within(patience, receive(response, request, recipient)).await?;
        self.client.meters.count(|counters| counters.bytes_fetched += size);
        Ok(answer)
    }

    fn note_success(
        &self,
        winner: &Arc<Server>,
        start: Instant,
        asked: &[Arc<Server>],
        faults: Vec<(Arc<Server>, Fault)>,
    ) {
        self.client.note_served();
        winner.note_success();
        let mut usual = lock(&self.usual_time);
        *usual = Some(usual.map_or(start.elapsed(), |usual| (7 * usual + start.elapsed()) / 8));
        drop(usual);
        let earlier = asked.iter().take_while(|server| !Arc::ptr_eq(server, winner));
        // One that was only busy must not rest as long as a slow one, or it idles while the others are overrun.
        let is_outrun = |server: &&_| !faults.iter().any(|(failed, _)| Arc::ptr_eq(failed, server));
        for server in earlier.clone().filter(is_outrun) {
            server.rest(self.slow_time(), LONGEST_REST_OF_SLOW);
        }
        self.client.meters.count(|counters| counters.retries += earlier.count() as u64);
        for (_, fault) in faults.into_iter().filter(|(_, fault)| fault.outlook == Outlook::Final) {
            self.client.meters.warn(fault.error);
        }
    }

    fn usual_time(&self) -> Option<Duration> {
        *lock(&self.usual_time)
    }

    fn slow_time(&self) -> Duration {
        (SLOW_FACTOR * self.usual_time().unwrap_or(SHORTEST_SLOW)).max(SHORTEST_SLOW)
    }
}

async fn within<T>(patience: Option<Duration>, work: impl Future<Output = Tried<T>>) -> Tried<T> {
    let Some(patience) = patience else { return work.await };
    timeout(patience, work)
        .await
        .unwrap_or_else(|_| Err(Fault::passing(stalled("the node", patience))))
}
