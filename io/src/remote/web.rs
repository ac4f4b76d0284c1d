//! The way to a file on a web server. Where a redirect leads is remembered, which spares the first server a
//! request for each range. The Hub allows only some thousands in five minutes.

use std::sync::Arc;

use reqwest::header::HeaderMap;
use reqwest::{Method, Response, Url};
use tokio::sync::Mutex;

use super::client::{Ask, Client, may_share_credentials};
use super::fault::{Outlook, Tried};
use super::login::Login;

pub(super) struct Web {
    pub url: Url,
    login: Arc<Login>,
    /// It stays locked while a shortcut is sought, so that all ranges wait for that one.
    route: Mutex<Route>,
}

struct Route {
    shortcut: Option<Url>,
    /// With it, a shortcut is sought by a request of its own. That names no range, since the address that it
    /// gets may be signed for that range alone.
    locating: Option<Method>,
}

impl Web {
    pub fn new(url: Url, login: Arc<Login>, locating: Option<Method>) -> Box<Self> {
        Box::new(Self { url, login, route: Mutex::new(Route { shortcut: None, locating }) })
    }

    pub async fn ask(
        &self,
        client: &Client,
        method: &Method,
        public: &HeaderMap,
    ) -> Tried<Response> {
        let mut is_last_try = false;
        loop {
            let Some((shortcut, is_fresh)) = self.shortcut(client).await? else {
                let response = self.send(client, (method, &self.url), public).await?;
                if method == Method::GET && !may_share_credentials(&self.url, response.url()) {
                    self.route.lock().await.shortcut = Some(response.url().clone());
                }
                return Ok(response);
            };
            let fault = match self.send(client, (method, &shortcut), public).await {
                // A signed address holds for one method, so a refusal of HEAD says nothing about it.
                Err(fault)
                    if method == Method::GET && !matches!(fault.outlook, Outlook::Passing(_)) =>
                {
                    fault
                }
                outcome => return outcome,
            };
            // It may have expired, or its server may be gone.
            let mut route = self.route.lock().await;
            route.shortcut.take_if(|known| *known == shortcut);
            route.locating.get_or_insert(Method::GET);
            if is_fresh
                || fault.outlook != Outlook::Final
                || std::mem::replace(&mut is_last_try, true)
            {
                return Err(fault);
            }
        }
    }

    /// With whether it was found just now.
    async fn shortcut(&self, client: &Client) -> Tried<Option<(Url, bool)>> {
        let mut route = self.route.lock().await;
        let (None, Some(method)) = (&route.shortcut, &route.locating) else {
            return Ok(route.shortcut.clone().map(|known| (known, false)));
        };
        let ask = |private| Ask {
            method: method.clone(),
            url: self.url.clone(),
            private,
            public: HeaderMap::new(),
        };
        let found = self.login.with_headers(|private| client.locate(ask(private))).await?;
        Ok(Some((route.shortcut.insert(found).clone(), true)))
    }

    async fn send(
        &self,
        client: &Client,
        (method, url): (&Method, &Url),
        public: &HeaderMap,
    ) -> Tried<Response> {
        let ask = |private| {
            client.ask(Ask {
                method: method.clone(),
                url: url.clone(),
                private,
                public: public.clone(),
            })
        };
        match may_share_credentials(&self.url, url) {
            true => self.login.with_headers(ask).await,
            false => ask(HeaderMap::new()).await,
        }
    }
}
