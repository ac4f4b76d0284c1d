//! The HTTP server of `wds view`, and its guards against other users and other sites.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use subtle::ConstantTimeEq;
use wds_core::{Bytes, Error, Kind, Options, Result};
use wds_io::RandomAccess;

use super::site::{DATASET_PAGE, Site};
use crate::hosts::names_this_machine;

type Response = hyper::Response<Full<Bytes>>;

/// A longer range is answered in part, and the viewer asks for the rest.
const LONGEST_ANSWER: u64 = 4 << 20;
/// The page has a policy of its own. This one also holds for the worker, and for a payload's address.
const SAFETY_HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", "connect-src 'self'; frame-ancestors 'none'"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

pub struct Server {
    site: Site,
    token: String,
    sources: RandomAccess,
}

impl Server {
    pub fn new(site: Site, options: &Options) -> Result<Self> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| {
            Error::new(
                Kind::Io,
                format!("cannot draw a random token: {error}"),
                "Check the system's random source",
            )
        })?;
        Ok(Self { site, token: hex::encode(secret), sources: RandomAccess::new(options)? })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// Returns only if it cannot start.
    pub fn serve(self, listener: std::net::TcpListener) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let server = Arc::new(self);
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            loop {
                match listener.accept().await {
                    Ok((socket, _)) => _ = tokio::spawn(server.clone().converse(socket)),
                    // Out of descriptors, until some connection ends.
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                }
            }
        })
    }

    async fn converse(self: Arc<Self>, socket: tokio::net::TcpStream) {
        let _ = socket.set_nodelay(true);
        let service = service_fn(|request| {
            let server = self.clone();
            async {
                let answered = tokio::task::spawn_blocking(move || server.answer(&request)).await;
                let mut response = answered
                    .unwrap_or_else(|_| refusal(StatusCode::INTERNAL_SERVER_ERROR, "wds failed"));
                for (name, value) in SAFETY_HEADERS {
                    response
                        .headers_mut()
                        .insert(HeaderName::from_static(name), HeaderValue::from_static(value));
                }
                Ok::<_, Infallible>(response)
            }
        });
        let _ = http1::Builder::new().serve_connection(TokioIo::new(socket), service).await;
    }

    fn answer(&self, request: &Request<Incoming>) -> Response {
        let text_of =
            |name| request.headers().get(name).and_then(|value: &HeaderValue| value.to_str().ok());
        if !text_of(header::HOST).is_some_and(names_this_machine) {
            return refusal(
                StatusCode::FORBIDDEN,
                "wds view answers only as 127.0.0.1 or localhost",
            );
        }
        let (token, path) =
            request.uri().path().trim_start_matches('/').split_once('/').unwrap_or_default();
        if !bool::from(token.as_bytes().ct_eq(self.token.as_bytes())) {
            return refusal(StatusCode::FORBIDDEN, "Open the whole address that wds view printed");
        }
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return refusal(StatusCode::METHOD_NOT_ALLOWED, "wds view only reads");
        }
        if path == DATASET_PAGE {
            self.sources.forget_failed_commands();
        }
        if let Some(page) = self.site.pages.get(path) {
            return response(StatusCode::OK, media_type(path), page.clone());
        }
        let mut query =
            form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        let name = query.find(|(key, _)| key == "name" && path == "file").map(|(_, name)| name);
        match (
            name.and_then(|name| self.site.files.get(&*name)),
            text_of(header::RANGE).and_then(range),
        ) {
            (None, _) => {
                refusal(StatusCode::NOT_FOUND, "wds view serves only the sources that it was given")
            }
            (_, None) => {
                refusal(StatusCode::BAD_REQUEST, "Ask for a range, as in Range: bytes=0-511")
            }
            (Some(address), Some((offset, length))) => {
                self.part(address, offset, length).unwrap_or_else(|error| {
                    let parts =
                        serde_json::to_vec(&crate::report::with_flags(&error)).unwrap_or_default();
                    response(
                        StatusCode::BAD_GATEWAY,
                        "application/vnd.wds.error+json",
                        parts.into(),
                    )
                })
            }
        }
    }

    fn part(&self, address: &str, offset: u64, length: u64) -> Result<Response> {
        let part = self.sources.read(address, offset, length.min(LONGEST_ANSWER) as usize)?;
        let size = part.size.map_or("*".into(), |size| size.to_string());
        let (status, range) = match part.bytes.len() as u64 {
            0 => (StatusCode::RANGE_NOT_SATISFIABLE, format!("bytes */{size}")),
            length => (
                StatusCode::PARTIAL_CONTENT,
                format!("bytes {offset}-{}/{size}", offset + length - 1),
            ),
        };
        let mut response = response(status, "application/octet-stream", part.bytes);
        response
            .headers_mut()
            .extend(range.parse().ok().map(|range| (header::CONTENT_RANGE, range)));
        Ok(response)
    }
}

/// The offset and the length.
fn range(header: &str) -> Option<(u64, u64)> {
    let (first, last) = header.strip_prefix("bytes=")?.split_once('-')?;
    let first: u64 = first.parse().ok()?;
    let last = if last.is_empty() { u64::MAX } else { last.parse().ok()? };
    Some((first, last.checked_sub(first)?.saturating_add(1)))
}

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next().unwrap_or_default() {
        "" => "text/html; charset=utf-8",
        "js" => "text/javascript",
        "css" => "text/css",
        "svg" => "image/svg+xml",
        "json" => "application/json",
        "wasm" => "application/wasm",
        _ => "application/octet-stream",
    }
}

fn response(status: StatusCode, media_type: &'static str, body: Bytes) -> Response {
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

fn refusal(status: StatusCode, why: &str) -> Response {
    response(status, "text/plain; charset=utf-8", format!("{why}.\n").into())
}
