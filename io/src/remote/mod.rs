//! Web servers, the Hugging Face Hub and object stores. Requests run on an asynchronous runtime of
//! its own, and callers wait on their threads.

mod cache;
mod client;
mod download;
mod fault;
mod gate;
mod hub;
mod ledger;
mod object;
#[cfg_attr(not(feature = "object-stores"), path = "stores/absent.rs")]
mod stores;
mod transfer;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::AbortHandle;
use wds_core::source::Location;
use wds_core::{Error, Kind, Options, Result, lock};

pub(crate) use download::Download;
pub(crate) use stores::Upload;

use crate::failure::{cannot, thread_panicked};
use crate::meters::Meters;
use crate::unix;
use crate::workers::thread_count;
use cache::Cache;
use client::Client;
use gate::Gate;
use hub::Hub;
use object::{Object, Origin};
use stores::Stores;

pub(crate) struct Remote {
    /// Tasks must not hold the `Remote`, since a runtime cannot end itself.
    runtime: Option<Runtime>,
    handle: Handle,
    client: Arc<Client>,
    cache: Option<Arc<Cache>>,
    gate: Gate,
    headers: HeaderMap,
    hub: Hub,
    stores: Stores,
    /// By address, each with the version that was first seen.
    objects: Mutex<HashMap<String, Arc<Object>>>,
}

/// Work on the runtime. Dropping it gives the work up.
struct Task<T> {
    result: mpsc::Receiver<T>,
    abort: AbortHandle,
}

impl Remote {
    pub fn start(options: &Options, meters: Arc<Meters>) -> Result<Arc<Self>> {
        let (headers, cache) = (parse_headers(options)?, Cache::new(options, meters.clone())?);
        let runtime = Builder::new_multi_thread()
            .worker_threads(thread_count(options))
            .thread_name("wds")
            .on_thread_start(unix::block_broken_pipe_signal)
            .enable_all()
            .build()
            .map_err(|error| cannot("start the threads for the network", &error))?;
        let client = Arc::new(Client::new(options, meters));
        Ok(Arc::new(Self {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
            cache: cache.map(Arc::new),
            gate: Gate::new(options),
            hub: Hub::new(options, &headers),
            headers,
            stores: Stores::new(options, client.clone()),
            client,
            objects: Mutex::default(),
        }))
    }

    /// It sends no request until it is read.
    pub fn download(self: &Arc<Self>, address: &str, bytes: Range<u64>) -> Result<Download> {
        let known = lock(&self.objects).get(address).cloned();
        let object = match known {
            Some(object) => object,
            None => {
                let object = Object::new(address, self.origin(address)?, self.client.clone());
                lock(&self.objects).entry(address.to_owned()).or_insert(object.into()).clone()
            }
        };
        Ok(Download::new(self.clone(), object, bytes))
    }

    fn origin(&self, address: &str) -> Result<Origin> {
        match Location::of(address) {
            Location::Remote(scheme)
                if ["http", "https"].contains(&&*scheme.to_ascii_lowercase()) =>
            {
                Ok(Origin::Web(parse_url(address)?, self.headers.clone()))
            }
            Location::Remote("hf") => self.hub.origin(address),
            Location::Remote("s3" | "gs" | "az") => self.stores.key(address).map(Origin::Store),
            _ => Err(Error::new(
                Kind::Unsupported,
                "wds reads only http, https, s3, gs, az and hf addresses by itself",
                "Fetch the shard with a command, as in 'pipe:curl -fsSL URL'",
            )),
        }
    }

    /// The paths below a folder, whose address ends in a slash.
    pub fn list(&self, folder: &str, is_deep: bool) -> Result<Vec<String>> {
        match Location::of(folder) {
            Location::Remote("hf") => {
                self.finish(self.hub.list(folder, is_deep, self.client.clone())?)
            }
            _ => self.finish(self.stores.key(folder)?.list(is_deep)),
        }
    }

    /// An object that is expected to have no more than so many bytes.
    pub fn upload(self: &Arc<Self>, address: &str, most_bytes: u64) -> Result<Upload> {
        Ok(Upload::new(self.clone(), self.stores.key(address)?, most_bytes))
    }

    pub fn exists(&self, address: &str) -> Result<bool> {
        self.finish(self.stores.key(address)?.exists())
    }

    pub fn remove(&self, address: &str) -> Result<()> {
        self.finish(self.stores.key(address)?.remove())
    }

    /// Later downloads take whatever version they find.
    pub fn forget_versions(&self) {
        lock(&self.objects).clear();
    }

    /// How many downloads like the latest ones it takes to use the connections.
    pub fn worth_opening(&self) -> usize {
        self.gate.worth_opening()
    }

    /// What downloads hold that they have not handed over.
    pub fn memory(&self) -> u64 {
        self.gate.memory()
    }

    fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Task<T> {
        let (sender, result) = mpsc::channel();
        Task {
            result,
            abort: self.handle.spawn(async move { _ = sender.send(work.await) }).abort_handle(),
        }
    }

    fn finish<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.spawn(work).wait()
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        // Looking up a name cannot be interrupted. Inside the caller's own runtime, waiting would panic.
        let patience = Duration::from_secs(if Handle::try_current().is_ok() { 0 } else { 2 });
        self.runtime.take().into_iter().for_each(|runtime| runtime.shutdown_timeout(patience));
    }
}

impl<T> Task<Result<T>> {
    fn wait(self) -> Result<T> {
        self.result.recv().map_err(|_| thread_panicked())?
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.abort.abort();
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn parse_url(address: &str) -> Result<Url> {
    Url::parse(address).map_err(|error| {
        Error::usage(format!("this is no valid URL: {error}"), "Check its spelling")
    })
}

fn parse_headers(options: &Options) -> Result<HeaderMap> {
    let text = Some(options.headers.clone())
        .filter(|text| !text.is_empty())
        .or_else(|| variable("WDS_HEADERS"));
    let parse = |line: &str| {
        let (name, value) = line.split_once(':')?;
        Some((name.trim().parse::<HeaderName>().ok()?, value.trim().parse::<HeaderValue>().ok()?))
    };
    let mut headers = HeaderMap::new();
    for (number, line) in
        (1..).zip(text.unwrap_or_default().lines()).filter(|(_, line)| !line.trim().is_empty())
    {
        let bad = || {
            Error::usage(
                format!("header {number} is malformed"),
                "Write each of `headers` as NAME: VALUE",
            )
        };
        let (name, value) = parse(line).ok_or_else(bad)?;
        headers.append(name, value);
    }
    Ok(headers)
}
