//! S3, Google Cloud Storage and Azure. `object_store` finds credentials, signs, lists and uploads. Every
//! request still goes through our own client, so that all servers get the same recovery.

mod aws;
mod aws_profile;
mod azure;
mod credentials;
mod errors;
mod google;
mod odd_keys;
mod service;
mod setup;
mod upload;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{GetOptions, ObjectStoreExt};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode, Url};
use wds_core::{Error, Kind, Options, Result, lock};

pub(crate) use upload::Upload;

use super::client::{Ask, Client};
use super::fault::{Fault, Tried};
use super::settings::parse_url;
use errors::{fault_of, no_credentials};
use service::{Service, Signing};
use setup::{Setup, Store};

pub(super) struct Stores {
    client: Arc<Client>,
    is_anonymous: bool,
    buckets: Mutex<HashMap<(String, String), Arc<Bucket>>>,
}

struct Bucket {
    scheme: String,
    setup: Setup,
    store: Mutex<Store>,
    has_served: AtomicBool,
}

/// An object or a folder in a bucket.
#[derive(Clone)]
pub(super) struct Key {
    bucket: Arc<Bucket>,
    path: Path,
}

impl Stores {
    pub fn new(options: &Options, client: Arc<Client>) -> Self {
        Self { client, is_anonymous: options.anonymous, buckets: Mutex::default() }
    }

    pub fn key(&self, address: &str) -> Result<Key> {
        let Some((scheme @ ("s3" | "gs" | "az"), rest)) = address.split_once(':') else {
            let problem = "wds writes only to files, commands, and s3, gs and az addresses";
            return Err(Error::new(
                Kind::Unsupported,
                problem,
                "Write through a command, as in 'pipe:curl -fsS -T - URL'",
            ));
        };
        let rest = rest.trim_start_matches('/');
        let (name, path) = rest.split_once('/').unwrap_or((rest, ""));
        let is_plain = !name.is_empty()
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter));
        // In a URL, these would lead to another object.
        let has_dots = path.split('/').any(|part| matches!(part, "." | ".."));
        let path = if scheme == "az" { path.to_owned() } else { odd_keys::marked(path) };
        let Some(path) = Path::parse(path).ok().filter(|_| is_plain && !has_dots) else {
            return Err(Error::usage(
                "this is no valid address of an object",
                format!(
                    "Write {scheme}://BUCKET/PATH, in which no part is . or .., or on Azure empty"
                ),
            ));
        };
        let mut buckets = lock(&self.buckets);
        let id = (scheme.to_owned(), name.to_owned());
        if let Some(bucket) = buckets.get(&id) {
            return Ok(Key { bucket: bucket.clone(), path });
        }
        let setup = Setup {
            bucket: name.to_owned(),
            is_anonymous: self.is_anonymous,
            service: Service::new(self.client.clone()),
            is_renewal: false,
        };
        let bucket = Arc::new(Bucket {
            store: Mutex::new(open_store(&setup, scheme, None)?),
            scheme: scheme.to_owned(),
            setup,
            has_served: false.into(),
        });
        buckets.insert(id, bucket.clone());
        Ok(Key { bucket, path })
    }
}

impl Bucket {
    /// Does the work again in another region if S3 names one, or with new credentials if they have expired.
    async fn with_store<T, F: Future<Output = Tried<T>>>(
        &self,
        work: impl Fn(Store) -> F,
    ) -> Tried<T> {
        let used = lock(&self.store).clone();
        let outcome = match work(used.clone()).await {
            Err(Fault { region: Some(region), .. })
                if used.region.as_ref().is_some_and(|own| *own != region) =>
            {
                work(self.reopened(&used, Some(&region), false)?).await
            }
            Err(fault)
                if fault.status.is_some()
                    && fault.error.kind() == Kind::Denied
                    && self.has_served.load(Relaxed) =>
            {
                work(self.reopened(&used, used.region.as_deref(), true)?).await
            }
            outcome => outcome,
        };
        let has_served = self.has_served.fetch_or(outcome.is_ok(), Relaxed);
        // Credentials that could be had before will most likely come back.
        outcome.map_err(|fault| match fault.status {
            None if has_served && fault.error.kind() == Kind::Denied => Fault::passing(fault.error),
            _ => fault,
        })
    }

    /// Reads the settings and the files of credentials again, unless another request has just done so.
    fn reopened(&self, used: &Store, region: Option<&str>, is_renewal: bool) -> Result<Store> {
        let mut store = lock(&self.store);
        if Arc::ptr_eq(&store.objects, &used.objects) {
            *store = open_store(&Setup { is_renewal, ..self.setup.clone() }, &self.scheme, region)?;
        }
        Ok(store.clone())
    }
}

impl Key {
    /// It is for telling objects apart, and not for fetching them.
    pub fn location(&self) -> Tried<Url> {
        let Bucket { scheme, setup, store, .. } = &*self.bucket;
        let mut url = parse_url(&format!("{scheme}://{}", setup.bucket))?;
        url.query_pairs_mut()
            .append_pair("at", &lock(store).endpoint)
            .append_pair("key", self.path.as_ref());
        Ok(url)
    }

    /// One try of a signed request, whose answer is left as it comes.
    pub async fn ask(
        &self,
        method: &Method,
        range: Option<&Range<u64>>,
        condition: Option<&HeaderValue>,
        public: &HeaderMap,
    ) -> Tried<Response> {
        let ask = |Store { objects, client, .. }| async move {
            let (signing, mut options) = (Signing::default(), GetOptions::default());
            options.head = method == Method::HEAD;
            // Azure's signature must cover these. Elsewhere it need not, and a proxy may drop them.
            if self.bucket.scheme == "az" {
                options.range = range.cloned().map(Into::into);
                options.if_match = condition.and_then(|tag| tag.to_str().ok()).map(String::from);
            }
            options.extensions.insert(signing.clone());
            let failure = objects.get_opts(&self.path, options).await.err();
            let Some((url, private)) = signing.take() else {
                return Err(no_credentials(failure.map(fault_of)));
            };
            let ask = Ask {
                method: method.clone(),
                url: parse_url(&url)?,
                private,
                public: public.clone(),
            };
            match client.ask(ask).await {
                // That is S3's answer for a missing object too, and no reason to renew anything.
                Err(fault)
                    if method == Method::HEAD && fault.status == Some(StatusCode::FORBIDDEN) =>
                {
                    Ok(Err(fault))
                }
                outcome => outcome.map(Ok),
            }
        };
        self.bucket.with_store(ask).await?
    }

    /// The paths of the objects below it.
    pub async fn list(self, is_deep: bool) -> Result<Vec<String>> {
        let folder = &self.path;
        let list = |Store { objects, .. }| async move {
            let listed: Result<Vec<_>, _> = match is_deep {
                true => {
                    objects.list(Some(folder)).map_ok(|object| object.location).try_collect().await
                }
                false => objects.list_with_delimiter(Some(folder)).await.map(|listing| {
                    // Hidden folders match no glob, and one of them marks a dataset of Energon's.
                    let is_hidden =
                        |path: &Path| path.filename().is_some_and(|name| name.starts_with('.'));
                    let hidden = listing.common_prefixes.into_iter().filter(is_hidden);
                    listing
                        .objects
                        .into_iter()
                        .map(|object| object.location)
                        .chain(hidden)
                        .collect()
                }),
            };
            listed.map_err(fault_of)
        };
        let below = |path: &Path| {
            Some(odd_keys::unmarked(
                path.as_ref().strip_prefix(folder.as_ref())?.trim_start_matches('/'),
            ))
        };
        Ok(self.bucket.with_store(list).await?.iter().filter_map(below).collect())
    }

    pub async fn exists(self) -> Result<bool> {
        let (client, nothing) = (&self.bucket.setup.service.client, HeaderMap::new());
        match client.retrying(|| self.ask(&Method::HEAD, None, None, &nothing)).await {
            Ok(_) => Ok(true),
            // S3 hides that an object is missing from those who may not list. Writing will tell.
            Err(Fault { status: Some(status), .. }) if matches!(status.as_u16(), 403 | 404) => {
                Ok(false)
            }
            Err(fault) => Err(fault.into()),
        }
    }

    pub async fn remove(self) -> Result<()> {
        let path = &self.path;
        Ok(self
            .bucket
            .with_store(|Store { objects, .. }| async move {
                objects.delete(path).await.map_err(fault_of)
            })
            .await?)
    }
}

fn open_store(setup: &Setup, scheme: &str, region: Option<&str>) -> Result<Store> {
    match scheme {
        "s3" => aws::store(setup, region),
        "gs" => google::store(setup),
        _ => azure::store(setup),
    }
}
