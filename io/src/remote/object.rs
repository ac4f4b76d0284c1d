//! One file on a server, held to the version that was first seen.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode, Url};
use tokio::sync::OnceCell;
use wds_core::{Error, Kind, lock};

use super::client::Client;
use super::fault::{Fault, Outlook, Tried};
use super::stores::Key;
use super::web::Web;

pub(super) enum Origin {
    Web(Box<Web>),
    Store(Key),
}

pub(super) struct Object {
    pub address: String,
    origin: Origin,
    pub client: Arc<Client>,
    known: Mutex<Known>,
    inquiry: OnceCell<()>,
    /// It has been copied to the cache as a whole.
    pub copy: OnceCell<()>,
}

#[derive(Default)]
struct Known {
    /// The ETag, or else the time of the last change, or else nothing. Set by the first answer.
    validator: Option<String>,
    /// The ETag, where the address itself can be asked to match it.
    condition: Option<HeaderValue>,
    size: Option<u64>,
    honours_ranges: Option<bool>,
}

/// A body, and the bytes of the object that it is to bring.
pub(super) struct Answer {
    pub body: Response,
    pub start: u64,
    pub end: Option<u64>,
    /// The server has ignored the range.
    pub is_whole: bool,
}

impl Object {
    pub fn new(address: &str, origin: Origin, client: Arc<Client>) -> Self {
        let (known, inquiry, copy) = Default::default();
        Self { address: address.to_owned(), origin, client, known, inquiry, copy }
    }

    pub fn size(&self) -> Option<u64> {
        lock(&self.known).size
    }

    /// Whether the server has ever sent a range, once it has been asked for one.
    pub fn honours_ranges(&self) -> Option<bool> {
        lock(&self.known).honours_ranges
    }

    /// What tells this content from earlier and later ones, if the server has given anything.
    pub fn version(&self) -> Option<String> {
        lock(&self.known).validator.clone().filter(|validator| !validator.is_empty())
    }

    /// Where it lies, which for a store depends on the endpoint too.
    pub fn location(&self) -> Tried<Url> {
        match &self.origin {
            Origin::Web(web) => Ok(web.url.clone()),
            Origin::Store(key) => key.location(),
        }
    }

    /// Learns the version without fetching a payload, where the server allows that.
    pub async fn inquire(&self) -> Tried<()> {
        let inquire = || async {
            if lock(&self.known).validator.is_some() {
                return Ok(());
            }
            match self.ask(Method::HEAD, None).await {
                Ok(response) => self.pin(&response, content_length(&response)),
                // A signed URL holds for one method, and an answer to HEAD gives no reason.
                Err(fault) if fault.outlook == Outlook::Final => self.get(0..1).await.map(drop),
                Err(fault) => Err(fault),
            }
        };
        self.inquiry.get_or_try_init(|| self.client.retrying(inquire)).await.map(drop)
    }

    /// One try. There is no answer if the object ends before the range.
    pub async fn get(&self, range: Range<u64>) -> Tried<Option<Answer>> {
        let body = self.ask(Method::GET, Some(&range)).await?;
        let (span, size) =
            text_of(&body, header::CONTENT_RANGE).and_then(content_range).unwrap_or_default();
        if body.status() == StatusCode::RANGE_NOT_SATISFIABLE {
            return match size.or(self.size()) {
                Some(size) if size > range.start => Err(replaced("it has become shorter")),
                size => self.set_size(size).map(|()| None),
            };
        }
        let is_whole = body.status() != StatusCode::PARTIAL_CONTENT;
        self.pin(&body, if is_whole { content_length(&body) } else { size })?;
        let mut known = lock(&self.known);
        known.honours_ranges = known.honours_ranges.max(Some(!is_whole));
        match span {
            _ if is_whole => Ok(Some(Answer { body, start: 0, end: known.size, is_whole })),
            Some(span) if span.contains(&range.start) => {
                Ok(Some(Answer { body, start: span.start, end: Some(span.end), is_whole }))
            }
            _ => Err(Fault::broken("the server sent another range than was asked for")),
        }
    }

    async fn ask(&self, method: Method, range: Option<&Range<u64>>) -> Tried<Response> {
        let (condition, is_pinned) = {
            let known = lock(&self.known);
            (known.condition.clone(), known.validator.is_some())
        };
        let mut public =
            HeaderMap::from_iter([(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
        let range_header =
            range.and_then(|range| format!("bytes={}-{}", range.start, range.end - 1).parse().ok());
        public.extend(range_header.map(|value| (header::RANGE, value)));
        public.extend(condition.clone().map(|tag| (header::IF_MATCH, tag)));
        let outcome = match &self.origin {
            Origin::Web(web) => web.ask(&self.client, &method, &public).await,
            Origin::Store(key) => key.ask(&method, range, condition.as_ref(), &public).await,
        };
        outcome.map_err(|fault| match fault.status {
            Some(StatusCode::PRECONDITION_FAILED) => replaced("its ETag is another"),
            _ if is_pinned && fault.error.kind() == Kind::NotFound => replaced("it is gone"),
            _ => fault,
        })
    }

    /// Not every server heeds If-Match, so each answer is compared too.
    fn pin(&self, response: &Response, size: Option<u64>) -> Tried<()> {
        let tag = text_of(response, header::ETAG);
        let validator = tag
            .map(|tag| tag.trim_start_matches("W/"))
            .or(text_of(response, header::LAST_MODIFIED));
        let mut known = lock(&self.known);
        match &known.validator {
            Some(first) if first != validator.unwrap_or_default() => {
                return Err(replaced("its ETag or time is another"));
            }
            Some(_) => {}
            None => {
                known.validator = Some(validator.unwrap_or_default().to_owned());
                let is_redirected = matches!(&self.origin, Origin::Web(web) if !is_same_place(&web.url, response.url()));
                known.condition = tag
                    .filter(|tag| tag.starts_with('"') && !is_redirected)
                    .and_then(|tag| tag.parse().ok());
            }
        }
        drop(known);
        self.set_size(size)
    }

    pub fn set_size(&self, size: Option<u64>) -> Tried<()> {
        match size {
            Some(size) if *lock(&self.known).size.get_or_insert(size) != size => {
                Err(replaced("its size is another"))
            }
            _ => Ok(()),
        }
    }
}

fn is_same_place(one: &Url, other: &Url) -> bool {
    one.origin() == other.origin() && one.path() == other.path()
}

fn replaced(how: &str) -> Fault {
    let problem = format!("the object was replaced while it was read: {how}");
    Error::new(Kind::Replaced, problem, "Start the epoch again once it no longer changes").into()
}

fn text_of(response: &Response, name: header::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn content_length(response: &Response) -> Option<u64> {
    text_of(response, header::CONTENT_LENGTH)?.parse().ok()
}

/// The bytes sent and the object's size, from `bytes 0-9/100`. Either may be a star.
fn content_range(value: &str) -> Option<(Option<Range<u64>>, Option<u64>)> {
    let value = value.to_ascii_lowercase();
    let (span, size) = value.strip_prefix("bytes")?.trim().split_once('/')?;
    let span = span.split_once('-').and_then(|(first, last)| {
        Some(first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?)
    });
    Some((span, size.parse().ok()))
}
