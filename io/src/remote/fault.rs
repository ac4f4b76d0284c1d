//! Why a request failed, and whether trying again could help.

use std::fmt;
use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use wds_core::{Error, Kind};

const LONGEST_REASON: usize = 300;

pub(super) type Tried<T> = Result<T, Fault>;

#[derive(Clone, Debug)]
pub(super) struct Fault {
    pub error: Error,
    pub outlook: Outlook,
    pub status: Option<StatusCode>,
    /// Where S3 says that the bucket lies.
    pub region: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outlook {
    Final,
    /// With the time for which the server asks to be left alone.
    Passing(Duration),
    /// No connection came about.
    Unreached,
}

impl Fault {
    pub fn passing(error: Error) -> Self {
        Self { outlook: Outlook::Passing(Duration::ZERO), ..error.into() }
    }

    pub fn broken(problem: impl Into<String>) -> Self {
        Self::passing(Error::new(
            Kind::Io,
            problem,
            "Check the network and the server, or raise `retry_timeout`",
        ))
    }

    pub fn of_connection(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let reason = causes.last().map(ToString::to_string).unwrap_or_default();
        if !error.is_connect() {
            return Self::broken(format!("the transfer broke off: {reason}"));
        }
        let (outlook, remedy) = if reason.contains("certificate") {
            (
                Outlook::Final,
                "If the server has a private authority, name its certificate in SSL_CERT_FILE",
            )
        } else {
            (
                Outlook::Unreached,
                "Check the address, the network and any proxy, or raise `retry_timeout`",
            )
        };
        Self {
            outlook,
            ..Error::new(Kind::Io, format!("cannot connect to the server: {reason}"), remedy).into()
        }
    }

    /// A server may quote the request, so its reason is cleared of `secrets`.
    pub fn of_refusal(
        status: StatusCode,
        headers: &HeaderMap,
        body: &str,
        secrets: &[String],
    ) -> Self {
        let text_of = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let reason = text_of("x-error-message").map(String::from).or_else(|| reason_in(body));
        let reason = reason.map(|reason| {
            let cleared =
                secrets.iter().fold(reason, |reason, secret| reason.replace(secret, "***"));
            let line = cleared.lines().next().unwrap_or_default().trim().trim_end_matches('.');
            format!(": {}", line.chars().take(LONGEST_REASON).collect::<String>())
        });
        let problem = format!("the server answered {status}{}", reason.unwrap_or_default());
        // S3 answers 400 to an upload that paused for too long.
        let is_passing = matches!(status.as_u16(), 408 | 425 | 429 | 500 | 502..=504 | 520..=530)
            || problem.contains("RequestTimeout");
        // And to a session's token that is no longer good.
        let has_bad_token = ["ExpiredToken", "InvalidToken", "TokenRefreshRequired"]
            .iter()
            .any(|code| problem.contains(code));
        let (kind, remedy) = match status.as_u16() {
            _ if is_passing => {
                (Kind::Io, "Try again later, raise `retry_timeout`, or lower `connections`")
            }
            404 | 410 => (
                Kind::NotFound,
                "Check the spelling and the range of numbers. In a bucket, a folder's address ends in a slash",
            ),
            code if matches!(code, 401 | 403 | 407) || has_bad_token => (
                Kind::Denied,
                "Check the credentials, and that they have not expired and allow this",
            ),
            _ => (Kind::Io, "Check the address, the endpoint and the credentials"),
        };
        let until_reset =
            text_of("ratelimit").filter(|_| status == 429).and_then(until_limit_resets);
        let pause =
            text_of(RETRY_AFTER.as_str()).and_then(retry_after).or(until_reset).unwrap_or_default();
        Self {
            error: Error::new(kind, problem, remedy),
            outlook: if is_passing { Outlook::Passing(pause) } else { Outlook::Final },
            status: Some(status),
            region: text_of("x-amz-bucket-region")
                .filter(|_| matches!(status.as_u16(), 301 | 400))
                .map(String::from),
        }
    }
}

fn retry_after(value: &str) -> Option<Duration> {
    let until_date =
        || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.trim().parse().ok().map(Duration::from_secs).or_else(until_date)
}

/// From the Hub's `"resolvers";r=0;t=55`, where `r` requests remain for `t` seconds.
fn until_limit_resets(value: &str) -> Option<Duration> {
    let of_policy = |policy: &str| {
        let pairs = policy.split(';').filter_map(|part| part.split_once('='));
        let number =
            |name| pairs.clone().find(|(own, _)| own.trim() == name)?.1.trim().parse::<u32>().ok();
        number("t").filter(|_| number("r") == Some(0))
    };
    value.split(',').filter_map(of_policy).max().map(|seconds| Duration::from_secs(seconds.into()))
}

/// The stores explain themselves in XML or JSON. A page of HTML says no more than the status.
fn reason_in(body: &str) -> Option<String> {
    let element = |name: &str| Some(body.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    if let Some(code) = element("Code") {
        return Some(
            element("Message").map_or(code.to_owned(), |message| format!("{code}: {message}")),
        );
    }
    if let Ok(json) = serde_json::from_str::<serde_json::Value>(body) {
        let places = ["/error/message", "/error_description", "/error", "/message"];
        return places.iter().find_map(|place| json.pointer(place)?.as_str()).map(String::from);
    }
    Some(body.trim()).filter(|text| !text.is_empty() && !text.starts_with('<')).map(String::from)
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, outlook: Outlook::Final, status: None, region: None }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.error
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for Fault {}
