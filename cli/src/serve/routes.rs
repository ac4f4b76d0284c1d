//! What a node answers to each path, and to whom.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::{Method, StatusCode};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use wds_core::nodes::{
    BATCHES_PATH, CHECKSUM_HEADER, IDENTITY_PATH, LARGEST_REQUEST, Report, TOKEN_VARIABLE,
};
use wds_core::{Bytes, Class, Error, Kind, Result, lock};
use wds_io::{Canceller, Node};

use super::admission::Admission;
use super::metrics::Metrics;
use super::payload::Payload;
use crate::hosts::names_this_machine;
use crate::report;

type Request = hyper::Request<Incoming>;
type Response = hyper::Response<Payload>;

const JSON: &str = "application/json";
const LONGEST_UPLOAD: Duration = Duration::from_secs(5);

pub struct Routes {
    node: Node,
    admission: Admission,
    token: Option<String>,
    metrics: Mutex<Metrics>,
}

/// hyper drops an answer's future when its client hangs up, and the work must then end too.
struct Interest(Canceller);

impl Drop for Interest {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Routes {
    pub fn new(node: Node, admission: Admission, token: Option<String>) -> Self {
        Self { node, admission, token, metrics: Mutex::default() }
    }

    pub async fn answer(self: Arc<Self>, request: Request) -> Response {
        match (request.method(), request.uri().path()) {
            (&Method::GET | &Method::HEAD, "/healthz") => small("text/plain", "ok\n".into()),
            (&Method::GET, "/metrics") => {
                let text =
                    lock(&self.metrics).text(&self.node.transfers(), self.admission.in_use());
                small("text/plain; version=0.0.4", text.into())
            }
            (&Method::GET, IDENTITY_PATH) => match self.check_access(&request) {
                Ok(()) => small(JSON, serde_json::to_vec(self.node.identity()).unwrap_or_default()),
                Err(error) => refusal(StatusCode::UNAUTHORIZED, &error),
            },
            (&Method::POST, BATCHES_PATH) => {
                let response = match self.check_access(&request) {
                    Ok(()) => {
                        self.clone().batches(request).await.unwrap_or_else(|error| failure(&error))
                    }
                    Err(error) => refusal(StatusCode::UNAUTHORIZED, &error),
                };
                *lock(&self.metrics).answers.entry(response.status().as_u16()).or_default() += 1;
                response
            }
            _ => {
                let remedy =
                    format!("POST to {BATCHES_PATH}, and run one version of wds on both sides");
                refusal(
                    StatusCode::NOT_FOUND,
                    &Error::usage("a loader node has no such route", remedy),
                )
            }
        }
    }

    fn check_access(&self, request: &Request) -> Result<()> {
        let text_of =
            |name| request.headers().get(name).and_then(|it: &HeaderValue| it.to_str().ok());
        let (is_allowed, problem) = match &self.token {
            Some(token) => {
                // Digests hide the length too.
                let given = Sha256::digest(text_of(header::AUTHORIZATION).unwrap_or_default());
                let own = Sha256::digest(format!("Bearer {token}"));
                (given[..].ct_eq(&own[..]).into(), "the token is missing or wrong")
            }
            // A web page could otherwise use a browser on this machine.
            None => (
                text_of(header::HOST).is_some_and(names_this_machine)
                    && text_of(header::ORIGIN).is_none(),
                "without a token, a loader node answers only as 127.0.0.1 or localhost, and never to a web page",
            ),
        };
        let remedy = format!("Give the node and its trainers the same {TOKEN_VARIABLE}");
        is_allowed.then_some(()).ok_or_else(|| Error::new(Kind::Denied, problem, remedy))
    }

    async fn batches(self: Arc<Self>, request: Request) -> Result<Response> {
        let json = read(request.into_body()).await?;
        // The permits go with the work, which may outlast a client that hangs up.
        let (place, routes) = (self.admission.place().await?, self.clone());
        let (task, place) = blocking(move || Ok((routes.node.prepare(json)?, place))).await?;
        let memory = self.admission.memory(task.memory()).await?;
        let (due, interest) = (self.admission.due(task.samples()), Interest(Canceller::default()));
        let (routes, canceller) = (self.clone(), interest.0.clone());
        let (response, _place) = blocking(move || {
            let (pieces, counters) = routes.node.run(task, canceller)?;
            let checksums = [&pieces[..1], &pieces[1..]].map(checksum).join(" ");
            let mut response =
                typed("application/octet-stream", Payload::new(pieces, Some(memory)));
            response.headers_mut().extend(
                checksums
                    .parse()
                    .ok()
                    .map(|it| (header::HeaderName::from_static(CHECKSUM_HEADER), it)),
            );
            let mut metrics = lock(&routes.metrics);
            metrics.work.add(&counters);
            metrics.bytes_sent += response.body().size();
            Ok((response, place))
        })
        .await?;
        tokio::time::sleep_until(due.into()).await;
        Ok(response)
    }
}

async fn read(body: Incoming) -> Result<Bytes> {
    let too_large = || {
        let problem = format!("the request is past the limit of {LARGEST_REQUEST} bytes");
        Error::new(Kind::Limit, problem, "Shorten `decode` or `fields`")
    };
    if body.size_hint().lower() > LARGEST_REQUEST as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(LONGEST_UPLOAD, Limited::new(body, LARGEST_REQUEST).collect()).await
    {
        Ok(Ok(whole)) => Ok(whole.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        _ => {
            Err(Error::new(Kind::Busy, "the request did not arrive whole in time", "Send it again"))
        }
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.unwrap_or_else(|_| {
        Err(Error::new(Kind::Internal, "the node panicked", "Please report this"))
    })
}

fn checksum(pieces: &[Bytes]) -> String {
    let mut hasher = crc32fast::Hasher::new();
    pieces.iter().for_each(|piece| hasher.update(piece));
    format!("{:08x}", hasher.finalize())
}

/// Only what may pass has a status of 500 or more, which a proxy takes for the server's fault.
fn failure(error: &Error) -> Response {
    let status = match (error.kind(), error.kind().class()) {
        (Kind::Busy, _) => StatusCode::SERVICE_UNAVAILABLE,
        (Kind::OtherServer, _) => StatusCode::CONFLICT,
        (_, Class::Usage) => StatusCode::BAD_REQUEST,
        (_, Class::Limit) => StatusCode::PAYLOAD_TOO_LARGE,
        _ => {
            report::say("warning", error);
            StatusCode::UNPROCESSABLE_ENTITY
        }
    };
    refusal(status, error)
}

fn refusal(status: StatusCode, error: &Error) -> Response {
    let mut response = small(JSON, serde_json::to_vec(&Report::from(error)).unwrap_or_default());
    *response.status_mut() = status;
    response
}

fn small(media_type: &'static str, body: Vec<u8>) -> Response {
    typed(media_type, Payload::new(vec![body.into()], None))
}

fn typed(media_type: &'static str, body: Payload) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}
