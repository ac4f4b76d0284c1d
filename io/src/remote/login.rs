//! The headers that hold credentials for a web server. The Hub's token can expire, and is then renewed.

use std::path::PathBuf;

use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use tokio::sync::Mutex;

use super::fault::Tried;
use super::program::output_of;
use super::settings::variable;

pub(super) struct Login {
    given: HeaderMap,
    has_hub_token: bool,
    /// The last token that was refused. It is locked while that is being renewed.
    refused: Mutex<Option<String>>,
}

impl Login {
    pub fn new(given: HeaderMap, has_hub_token: bool) -> Self {
        let has_hub_token = has_hub_token && !given.contains_key(AUTHORIZATION);
        Self { given, has_hub_token, refused: Mutex::default() }
    }

    /// Makes a request with the headers, and again if they were refused and there are newer ones.
    pub async fn with_headers<T, F: Future<Output = Tried<T>>>(
        &self,
        request: impl Fn(HeaderMap) -> F,
    ) -> Tried<T> {
        let token = self.has_hub_token.then(hub_token).flatten();
        match (request(self.headers(token.as_deref())).await, token) {
            (Err(fault), Some(token)) if fault.status == Some(StatusCode::UNAUTHORIZED) => {
                let Some(newer) = self.newer_than(token).await else { return Err(fault) };
                request(self.headers(Some(&newer))).await
            }
            (outcome, _) => outcome,
        }
    }

    fn headers(&self, token: Option<&str>) -> HeaderMap {
        let mut headers = self.given.clone();
        headers.extend(
            token.and_then(|token| Some((AUTHORIZATION, format!("Bearer {token}").parse().ok()?))),
        );
        headers
    }

    async fn newer_than(&self, token: String) -> Option<String> {
        let mut refused = self.refused.lock().await;
        let is_stored = token_in_variable().is_none() && token_in_file().as_ref() == Some(&token);
        if is_stored && refused.replace(token.clone()).as_ref() != Some(&token) {
            // The Hub's own command renews its file. Without that command, the refusal stands.
            _ = output_of(vec!["hf auth token".into()]).await;
        }
        hub_token().filter(|now| *now != token)
    }
}

fn hub_token() -> Option<String> {
    token_in_variable().or_else(token_in_file)
}

fn token_in_variable() -> Option<String> {
    trimmed(variable("HF_TOKEN").or_else(|| variable("HUGGING_FACE_HUB_TOKEN"))?)
}

/// Where `hf auth login` keeps it.
fn token_in_file() -> Option<String> {
    let under = |name, path: &str| variable(name).map(|folder| PathBuf::from(folder).join(path));
    let path = variable("HF_TOKEN_PATH").map(PathBuf::from).or_else(|| under("HF_HOME", "token"));
    let path = path.or_else(|| under("XDG_CACHE_HOME", "huggingface/token"));
    trimmed(
        std::fs::read_to_string(path.or_else(|| under("HOME", ".cache/huggingface/token"))?)
            .ok()?,
    )
}

fn trimmed(token: String) -> Option<String> {
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}
