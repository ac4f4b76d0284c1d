//! Azure Blob Storage's settings, with the variables and the login of the az command.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use object_store::azure::{AzureConfigKey as Setting, AzureCredential, MicrosoftAzureBuilder};
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::Value;
use wds_core::{Error, Result};

use super::credentials::{Source, lasting};
use super::errors::misconfigured;
use super::setup::{Setup, Store};
use crate::remote::settings::{parse_url, variable};

const VARIABLES: [(&str, Setting); 3] = [
    ("AZURE_STORAGE_ACCOUNT", Setting::AccountName),
    ("AZURE_STORAGE_KEY", Setting::AccessKey),
    ("AZURE_STORAGE_SERVICE_ENDPOINT", Setting::Endpoint),
];
const CONNECTION_STRING: [(&str, Setting); 5] = [
    ("AccountName", Setting::AccountName),
    ("AccountKey", Setting::AccessKey),
    ("SharedAccessSignature", Setting::SasKey),
    ("BlobEndpoint", Setting::Endpoint),
    ("UseDevelopmentStorage", Setting::UseEmulator),
];

pub(super) fn store(setup: &Setup) -> Result<Store> {
    let connection = variable("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default();
    let part = |name: &str| {
        let mut pairs = connection.split(';').filter_map(|pair| pair.trim().split_once('='));
        pairs.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_owned())
    };
    let by_suffix = part("AccountName")
        .zip(part("EndpointSuffix"))
        .map(|(account, suffix)| format!("https://{account}.blob.{suffix}"));
    let settings = VARIABLES
        .map(|(name, setting)| (setting, variable(name)))
        .into_iter()
        .chain([(Setting::Endpoint, by_suffix)]);
    let mut builder = MicrosoftAzureBuilder::from_env()
        .with_container_name(&setup.bucket)
        .with_retry(Setup::retry_config())
        .with_http_connector(setup.service.clone());
    for (setting, value) in
        settings.chain(CONNECTION_STRING.map(|(name, setting)| (setting, part(name))))
    {
        builder =
            value.into_iter().fold(builder, |builder, value| builder.with_config(setting, value));
    }
    let (account, endpoint) = (
        builder.get_config_value(&Setting::AccountName),
        builder.get_config_value(&Setting::Endpoint),
    );
    let is_emulated =
        builder.get_config_value(&Setting::UseEmulator).is_some_and(|value| value != "false");
    match (&account, &endpoint) {
        // A signature for a whole endpoint needs no account.
        (None, Some(_)) => builder = builder.with_account("unnamed"),
        (None, None) if !is_emulated => {
            return Err(Error::usage(
                "no storage account is named",
                "Set AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING",
            ));
        }
        _ => {}
    }
    if setup.is_anonymous {
        builder = builder.with_skip_signature(true);
    } else if has_logged_in() {
        // It comes after every other kind of credentials but the machine's identity.
        builder = builder.with_use_azure_cli(true);
    } else if let Some(source) = identity_in_azure_ml(&builder, setup)? {
        builder = builder.with_credentials(source.giving(parse_token));
    }
    let credentials = lasting(builder.clone().build().map_err(misconfigured)?.credentials());
    let objects = Arc::new(builder.with_credentials(credentials).build().map_err(misconfigured)?);
    let (endpoint, client) =
        (endpoint.or(account).unwrap_or_default(), setup.service.client.clone());
    Ok(Store { objects, endpoint, region: None, client })
}

/// The job's own identity, unless other credentials are given.
fn identity_in_azure_ml(builder: &MicrosoftAzureBuilder, setup: &Setup) -> Result<Option<Source>> {
    let others = [
        Setting::AccessKey,
        Setting::SasKey,
        Setting::Token,
        Setting::ClientSecret,
        Setting::FederatedTokenFile,
    ];
    let is_needed = others.iter().all(|setting| builder.get_config_value(setting).is_none());
    let secret = variable("MSI_SECRET").and_then(|secret| secret.parse().ok());
    let Some((address, secret)) = variable("MSI_ENDPOINT").zip(secret).filter(|_| is_needed) else {
        return Ok(None);
    };
    let mut url = parse_url(&address)?;
    let client = variable("AZURE_CLIENT_ID").or_else(|| variable("DEFAULT_IDENTITY_CLIENT_ID"));
    url.query_pairs_mut()
        .extend_pairs([("api-version", "2017-09-01"), ("resource", "https://storage.azure.com")])
        .extend_pairs(client.map(|id| ("clientid", id)));
    let headers = HeaderMap::from_iter([(HeaderName::from_static("secret"), secret)]);
    Ok(Some(Source::Metadata(setup.service.clone().into(), url, headers)))
}

/// App Service has the same variables, and gives a date. Its tokens are renewed after ten minutes.
fn parse_token(text: &str) -> Option<(AzureCredential, Option<SystemTime>)> {
    let json: Value = serde_json::from_str(text).ok()?;
    let seconds = json["expires_on"].as_u64().or_else(|| json["expires_on"].as_str()?.parse().ok());
    let expiry = seconds
        .and_then(|seconds| SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds)));
    let expiry = expiry.unwrap_or(SystemTime::now() + Duration::from_secs(900));
    Some((AzureCredential::BearerToken(json["access_token"].as_str()?.into()), Some(expiry)))
}

fn has_logged_in() -> bool {
    let usual = || Some(PathBuf::from(variable("HOME")?).join(".azure"));
    let folder = variable("AZURE_CONFIG_DIR").map(PathBuf::from).or_else(usual);
    folder.is_some_and(|folder| {
        ["msal_token_cache.json", "msal_token_cache.bin"]
            .iter()
            .any(|name| folder.join(name).exists())
    })
}
