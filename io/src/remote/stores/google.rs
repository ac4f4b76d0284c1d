//! Google Cloud Storage's settings.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey as Setting};
use serde_json::Value;
use wds_core::{Error, Result};

use super::credentials::{Source, lasting};
use super::errors::misconfigured;
use super::setup::{Setup, Store};
use crate::remote::settings::variable;

/// gcloud does not say when its token ends. They last an hour, and a refusal renews one sooner.
const GCLOUD_TOKEN_USE: Duration = Duration::from_secs(1800);

pub(super) fn store(setup: &Setup) -> Result<Store> {
    let mut service = setup.service.clone();
    if let Some(project) = variable("GOOGLE_CLOUD_QUOTA_PROJECT") {
        let bad = |_| Error::usage("GOOGLE_CLOUD_QUOTA_PROJECT is no project's name", "Correct it");
        service.headers.insert("x-goog-user-project", project.parse().map_err(bad)?);
    }
    let mut builder = GoogleCloudStorageBuilder::from_env()
        .with_bucket_name(&setup.bucket)
        .with_retry(Setup::retry_config())
        .with_http_connector(service.clone());
    // As in Google's own libraries, an emulator gets no credentials.
    let emulator = variable("STORAGE_EMULATOR_HOST");
    if let Some(host) = &emulator {
        let scheme = if host.contains("://") { "" } else { "http://" };
        builder = builder
            .with_config(Setting::BaseUrl, format!("{scheme}{}", host.trim_end_matches('/')));
    }
    if setup.is_anonymous || emulator.is_some() {
        // With a token of any kind, no file of credentials is looked for.
        builder = builder.with_skip_signature(true).with_config(Setting::BearerToken, "");
    } else {
        builder = with_default_credentials(builder, setup.is_renewal);
        let credentials = lasting(builder.clone().build().map_err(misconfigured)?.credentials());
        builder = builder.with_credentials(credentials);
    }
    let endpoint = builder.get_config_value(&Setting::BaseUrl).unwrap_or_default();
    let objects = Arc::new(builder.build().map_err(misconfigured)?);
    Ok(Store { objects, endpoint, region: None, client: service.client })
}

/// `object_store` knows service accounts and users. For other kinds, gcloud exchanges the tokens.
fn with_default_credentials(
    builder: GoogleCloudStorageBuilder,
    is_renewal: bool,
) -> GoogleCloudStorageBuilder {
    let own = [Setting::ServiceAccount, Setting::ServiceAccountKey, Setting::BearerToken];
    let folder =
        variable("CLOUDSDK_CONFIG").or_else(|| Some(variable("HOME")? + "/.config/gcloud"));
    let login = folder.map(|folder| format!("{folder}/application_default_credentials.json"));
    let path = variable("GOOGLE_APPLICATION_CREDENTIALS")
        .or(login.filter(|path| PathBuf::from(path).exists()));
    let Some(path) =
        path.filter(|_| own.iter().all(|setting| builder.get_config_value(setting).is_none()))
    else {
        return builder;
    };
    let json =
        std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
    if json.is_none_or(|json| {
        matches!(json["type"].as_str(), None | Some("service_account" | "authorized_user"))
    }) {
        return builder.with_application_credentials(path);
    }
    let script =
        "GOOGLE_APPLICATION_CREDENTIALS=\"$1\" gcloud auth application-default print-access-token";
    builder.with_credentials(Source::program(&[script, "sh", &path], is_renewal).giving(
        |printed| {
            let bearer = printed.lines().last()?.to_owned();
            Some((GcpCredential { bearer }, Some(SystemTime::now() + GCLOUD_TOKEN_USE)))
        },
    ))
}
