//! The Hugging Face Hub, as in `hf://datasets/OWNER/NAME@REVISION/PATH`.

use std::sync::Arc;

use reqwest::header::{HeaderMap, LINK};
use reqwest::{Method, Url};
use serde_json::Value;
use wds_core::{Error, Kind, Options, Result};

use super::client::{Ask, Client};
use super::login::Login;
use super::settings::{parse_url, variable};
use super::web::Web;

pub(super) struct Hub(Arc<Login>);

struct Address<'a> {
    /// `datasets`, `spaces`, `models` or `buckets`.
    kind: &'a str,
    repository: [&'a str; 2],
    /// A bucket has none.
    revision: Option<String>,
    path: &'a str,
}

impl Hub {
    pub fn new(options: &Options, headers: &HeaderMap) -> Self {
        Self(Arc::new(Login::new(headers.clone(), !options.anonymous)))
    }

    pub fn file(&self, address: &str) -> Result<Box<Web>> {
        let address = Address::parse(address)?;
        let prefix = Some(address.kind).filter(|kind| *kind != "models");
        Ok(Web::new(address.url(prefix.as_slice(), "resolve")?, self.0.clone(), Some(Method::HEAD)))
    }

    /// The paths of the files below a folder.
    pub fn list(
        &self,
        folder: &str,
        is_deep: bool,
        client: Arc<Client>,
    ) -> Result<impl Future<Output = Result<Vec<String>>> + use<>> {
        let address = Address::parse(folder)?;
        let mut url = address.url(&["api", address.kind], "tree")?;
        // A bucket's listing is deep unless it is told otherwise.
        url.set_query(Some(&format!("recursive={is_deep}")));
        let (prefix, login) = (address.path.to_owned(), self.0.clone());
        Ok(async move {
            let (mut paths, mut next) = (Vec::new(), Some(url));
            while let Some(mut url) = next {
                let ask = |private| Ask {
                    method: Method::GET,
                    url: url.clone(),
                    private,
                    public: HeaderMap::new(),
                };
                let page = || async {
                    let mut response =
                        login.with_headers(|private| client.ask(ask(private))).await?;
                    Ok((client.body(&mut response).await?, next_page(response.headers())))
                };
                let (body, link) = client.retrying(page).await?;
                let entries: Vec<Value> = serde_json::from_slice(&body).map_err(|error| {
                    Error::new(
                        Kind::Io,
                        format!("the Hub's listing cannot be read: {error}"),
                        "Check HF_ENDPOINT",
                    )
                })?;
                let files = entries.iter().filter(|entry| entry["type"] == "file");
                paths.extend(files.filter_map(|file| {
                    file["path"].as_str()?.strip_prefix(&prefix).map(String::from)
                }));
                next = link.map(|link| {
                    // Only the query is taken, so that the token stays with this host.
                    url.set_query(link.query());
                    url
                });
            }
            Ok(paths)
        })
    }
}

fn next_page(headers: &HeaderMap) -> Option<Url> {
    let link =
        headers.get(LINK)?.to_str().ok()?.split(',').find(|link| link.contains("rel=\"next\""))?;
    Url::parse(link.split_once('<')?.1.split_once('>')?.0).ok()
}

impl<'a> Address<'a> {
    fn parse(address: &'a str) -> Result<Self> {
        let rest = address.trim_start_matches("hf:").trim_start_matches('/');
        let typed = rest
            .split_once('/')
            .filter(|(kind, _)| ["datasets", "spaces", "models", "buckets"].contains(kind));
        let (kind, rest) = typed.unwrap_or(("models", rest));
        let [owner, name, path] = rest.splitn(3, '/').collect::<Vec<_>>()[..] else {
            return Err(Error::usage(
                "this names no file on the Hub",
                "Write hf://datasets/OWNER/NAME/PATH",
            ));
        };
        let (name, revision) = name.split_once('@').unwrap_or((name, "main"));
        // These two kinds of revision are written with their slashes.
        let (revision, path) = match (revision, &path.splitn(3, '/').collect::<Vec<_>>()[..]) {
            ("refs", &[kind @ ("pr" | "convert"), name, path]) => {
                (format!("refs/{kind}/{name}"), path)
            }
            _ => (revision.replace("%2F", "/"), path),
        };
        Ok(Self {
            kind,
            repository: [owner, name],
            revision: (kind != "buckets").then_some(revision),
            path,
        })
    }

    fn url(&self, prefix: &[&str], verb: &str) -> Result<Url> {
        let mut url =
            parse_url(&variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into()))?;
        if let Ok(mut segments) = url.path_segments_mut() {
            segments
                .pop_if_empty()
                .extend(prefix)
                .extend(self.repository)
                .push(verb)
                .extend(&self.revision);
            // A bucket's path is one segment, in which slashes are escaped.
            let parts = self.path.split(|letter| letter == '/' && self.revision.is_some());
            segments.extend(parts.filter(|part| !part.is_empty()));
        }
        Ok(url)
    }
}
