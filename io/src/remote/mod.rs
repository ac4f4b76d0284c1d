//! Web servers, the Hugging Face Hub and object stores. Requests run on an asynchronous runtime of
//! its own, and callers wait on their threads.

mod cache;
mod cache_names;
mod client;
mod download;
mod fault;
mod gate;
mod hub;
mod ledger;
mod login;
mod nodes;
mod object;
mod program;
mod runtime;
mod settings;
#[cfg_attr(not(feature = "object-stores"), path = "stores/absent.rs")]
mod stores;
mod tls;
mod transfer;
mod web;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use wds_core::source::Location;
use wds_core::{Error, Kind, Options, Result, lock};

pub(crate) use download::Download;
pub(crate) use nodes::{Asking, Nodes};
pub(crate) use stores::Upload;

use crate::meters::Meters;
use cache::Cache;
use client::Client;
use gate::Gate;
use hub::Hub;
use login::Login;
use object::{Object, Origin};
use runtime::Runtime;
use settings::{parse_headers, parse_url};
use stores::Stores;
use web::Web;

pub(crate) struct Remote {
    runtime: Arc<Runtime>,
    client: Arc<Client>,
    cache: Option<Arc<Cache>>,
    gate: Arc<Gate>,
    login: Arc<Login>,
    hub: Hub,
    stores: Stores,
    /// By address, each with the version that was first seen.
    objects: Mutex<HashMap<String, Arc<Object>>>,
}

impl Remote {
    pub fn start(options: &Options, meters: Arc<Meters>) -> Result<Arc<Self>> {
        let (headers, cache) = (parse_headers(options)?, Cache::new(options, meters.clone())?);
        let runtime = Arc::new(Runtime::start(options)?);
        let client = Arc::new(Client::new(options, meters));
        Ok(Arc::new(Self {
            runtime,
            cache: cache.map(Arc::new),
            gate: Arc::new(Gate::new(options)),
            hub: Hub::new(options, &headers),
            login: Arc::new(Login::new(headers, false)),
            stores: Stores::new(options, client.clone()),
            client,
            objects: Mutex::default(),
        }))
    }

    /// It sends no request until it is read.
    pub fn download(&self, address: &str, bytes: Range<u64>) -> Result<Download> {
        let known = lock(&self.objects).get(address).cloned();
        let object = match known {
            Some(object) => object,
            None => {
                let object = Object::new(address, self.origin(address)?, self.client.clone());
                lock(&self.objects).entry(address.to_owned()).or_insert(object.into()).clone()
            }
        };
        Ok(Download::new(
            self.runtime.clone(),
            self.gate.clone(),
            self.cache.clone(),
            object,
            bytes,
        ))
    }

    /// The loader nodes that the options name.
    pub fn nodes(&self, options: &Options) -> Result<Nodes> {
        Nodes::new(options, self.runtime.clone(), self.client.clone())
    }

    fn origin(&self, address: &str) -> Result<Origin> {
        match Location::of(address) {
            Location::Remote(scheme)
                if ["http", "https"].contains(&&*scheme.to_ascii_lowercase()) =>
            {
                Ok(Origin::Web(Web::new(parse_url(address)?, self.login.clone(), None)))
            }
            Location::Remote("hf") => self.hub.file(address).map(Origin::Web),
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
                self.runtime.finish(self.hub.list(folder, is_deep, self.client.clone())?)
            }
            _ => self.runtime.finish(self.stores.key(folder)?.list(is_deep)),
        }
    }

    /// An object that is expected to have no more than so many bytes.
    pub fn upload(&self, address: &str, most_bytes: u64) -> Result<Upload> {
        Ok(Upload::new(self.runtime.clone(), self.stores.key(address)?, most_bytes))
    }

    pub fn exists(&self, address: &str) -> Result<bool> {
        self.runtime.finish(self.stores.key(address)?.exists())
    }

    pub fn remove(&self, address: &str) -> Result<()> {
        self.runtime.finish(self.stores.key(address)?.remove())
    }

    /// Later downloads take whatever version they find.
    pub fn forget_versions(&self) {
        lock(&self.objects).clear();
    }

    /// How many downloads like the latest ones it takes to use the connections.
    pub fn worth_opening(&self) -> usize {
        self.gate.worth_opening()
    }
}
