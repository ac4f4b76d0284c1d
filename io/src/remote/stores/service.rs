//! Carries the requests of `object_store`.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use reqwest::header::{AUTHORIZATION, HeaderMap};
use reqwest::{Body, StatusCode, Url};
use wds_core::{Error, lock};

use super::errors::{denied, fault_of};
use super::odd_keys;
use crate::failure::stalled;
use crate::remote::client::{Client, secrets};
use crate::remote::fault::{Fault, Outlook, Tried};
use crate::remote::settings::parse_url;
use crate::retry::{Limits, Retries};

/// Outside a cloud nothing answers at the address of its metadata service.
const METADATA_PATIENCE: Duration = Duration::from_secs(2);
const METADATA_RETRIES: u64 = 5;
const METADATA_HEADERS: [&str; 4] = [
    "x-aws-ec2-metadata-token-ttl-seconds",
    "x-aws-ec2-metadata-token",
    "metadata-flavor",
    "metadata",
];

#[derive(Clone)]
pub(super) struct Service {
    pub client: Arc<Client>,
    /// For the requests that carry credentials.
    pub headers: HeaderMap,
    /// With S3's region, to sign a request again after its URL has been mended.
    pub signer: Option<(AwsCredentialProvider, String)>,
}

/// A request that carries this is not sent: its URL and headers are left here. `object_store` would
/// refuse an answer that ignores the range or has no length.
#[derive(Clone, Default)]
pub(super) struct Signing(Arc<Mutex<Option<(String, HeaderMap)>>>);

impl Signing {
    pub fn take(&self) -> Option<(String, HeaderMap)> {
        lock(&self.0).take()
    }
}

#[async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.carry(request).await.map_err(|fault| HttpError::new(HttpErrorKind::Unknown, fault))
    }
}

impl Service {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client, headers: HeaderMap::new(), signer: None }
    }

    async fn carry(&self, mut request: HttpRequest) -> Tried<HttpResponse> {
        if request.headers().contains_key(AUTHORIZATION) {
            request.headers_mut().extend(self.headers.clone());
        }
        if let Some(url) = odd_keys::unmarked_url(&request.uri().to_string()) {
            self.redirect(&mut request, &url).await?;
        }
        if let Some(Signing(signed)) = request.extensions().get() {
            *lock(signed) = Some((request.uri().to_string(), request.headers().clone()));
            Err(Error::usage("this request was only to be signed", "Send it").into())
        } else if METADATA_HEADERS.iter().any(|name| request.headers().contains_key(*name)) {
            self.ask_metadata(&request).await
        } else {
            self.client.retrying(|| self.exchange(&request, false)).await
        }
    }

    async fn redirect(&self, request: &mut HttpRequest, url: &str) -> Tried<()> {
        *request.uri_mut() =
            url.parse().map_err(|_| Error::usage("this is no valid key", "Rename the object"))?;
        if let Some((credentials, region)) = &self.signer {
            let credential = credentials.get_credential().await.map_err(fault_of)?;
            AwsAuthorizer::new(&credential, "s3", region)
                .try_authorize(request, None)
                .map_err(fault_of)?;
        }
        Ok(())
    }

    /// What a service that gives credentials answers.
    pub async fn metadata(&self, url: &Url, headers: &HeaderMap) -> Tried<String> {
        let mut request = HttpRequest::new(Vec::new().into());
        *request.uri_mut() =
            url.as_str().parse().map_err(|_| denied("the credentials' address is not valid"))?;
        *request.headers_mut() = headers.clone();
        let body = self.ask_metadata(&request).await?.into_body().bytes().await.unwrap_or_default();
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    /// Silence means that there is no such service. One that has answered gets a few more tries.
    async fn ask_metadata(&self, request: &HttpRequest) -> Tried<HttpResponse> {
        // Azure's says 404 and 410 while it is being updated. To the others, 404 means that there is no role.
        let is_azure = request.headers().contains_key("metadata");
        let (mut retries, mut refusal) = (Retries::default(), None);
        loop {
            match tokio::time::timeout(METADATA_PATIENCE, self.exchange(request, true)).await {
                Ok(Ok(response)) => return Ok(response),
                Ok(Err(fault)) if fault.status.is_some() => refusal = Some(fault),
                _ => {}
            }
            let may_pass = |fault: &&Fault| {
                let is_updating = is_azure
                    && matches!(fault.status, Some(StatusCode::NOT_FOUND | StatusCode::GONE));
                fault.outlook != Outlook::Final || is_updating
            };
            let limits = Limits::of_tries(METADATA_RETRIES);
            let pause = |fault: &Fault| {
                retries.next_pause((&fault.error, Duration::ZERO), limits, &self.client.meters)
            };
            let Some(pause) = refusal.as_ref().filter(may_pass).and_then(pause) else { break };
            tokio::time::sleep(pause).await;
        }
        let why =
            refusal.map(|fault| format!(", where {}", fault.error.problem())).unwrap_or_default();
        Err(denied(format!(
            "no credentials were found: not in variables or files, nor from a metadata service{why}"
        ))
        .into())
    }

    async fn exchange(&self, request: &HttpRequest, is_direct: bool) -> Tried<HttpResponse> {
        let (client, url) = (&self.client, parse_url(&request.uri().to_string())?);
        let (secrets, has_moved) =
            (secrets(&url, request.headers()), Arc::new(AtomicBool::new(false)));
        let body = match request.body().as_bytes() {
            Some(bytes) => Body::from(bytes.clone()),
            None => {
                let has_moved = has_moved.clone();
                Body::wrap(request.body().clone().map_frame(move |frame| {
                    has_moved.store(true, Relaxed);
                    frame
                }))
            }
        };
        let builder = client.request(request.method().clone(), url, is_direct)?;
        let mut sent = std::pin::pin!(builder.headers(request.headers().clone()).body(body).send());
        // An upload has stalled only if none of it was taken for that long.
        let response = loop {
            let Some(patience) = client.patience else { break sent.await };
            match tokio::time::timeout(patience, &mut sent).await {
                Ok(response) => break response,
                Err(_) if has_moved.swap(false, Relaxed) => {}
                Err(_) => return Err(Fault::passing(stalled("the server", patience))),
            }
        };
        let mut response =
            client.accepted(response.map_err(Fault::of_connection)?, &secrets).await?;
        let mut body = client.body(&mut response).await?;
        if request.uri().query().is_some_and(|query| query.contains("list-type=")) {
            body = odd_keys::marked_listing(&String::from_utf8_lossy(&body)).into_bytes();
        }
        let mut whole = http::Response::new(body.into());
        (*whole.status_mut(), *whole.headers_mut()) =
            (response.status(), response.headers().clone());
        Ok(whole)
    }
}

impl HttpConnector for Service {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("wds")
    }
}
