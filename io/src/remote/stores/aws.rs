//! S3's settings, from where the AWS tools take them: variables, then the profile, then the machine's role.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::SystemTime;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Setting, AwsCredential};
use reqwest::header::{AUTHORIZATION, HeaderMap};
use serde_json::Value;
use wds_core::{Error, Result};

use super::aws_profile::Profile;
use super::credentials::{Source, lasting};
use super::errors::{denied, misconfigured};
use super::service::Service;
use super::setup::{Setup, Store};
use crate::remote::settings::{parse_url, variable};

/// Besides loopback, those of ECS and EKS. To any other, a token goes only over https.
const CONTAINER_HOSTS: [&str; 4] = ["localhost", "169.254.170.2", "169.254.170.23", "fd00:ec2::23"];

pub(super) fn store(setup: &Setup, region: Option<&str>) -> Result<Store> {
    let profile = Profile::read(!setup.is_anonymous)?;
    let setting = |variables: &[&str], key| {
        variables.iter().find_map(|name| variable(name)).or(profile.get(key))
    };
    let region =
        region.map(String::from).or(setting(&["AWS_REGION", "AWS_DEFAULT_REGION"], "region"));
    let region = region.unwrap_or("us-east-1".into());
    let endpoint =
        setting(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"], "endpoint_url");
    let mut service = match setting(&["AWS_CA_BUNDLE"], "ca_bundle") {
        Some(bundle) => Service::new(Arc::new(setup.service.client.trusting(bundle.into()))),
        None => setup.service.clone(),
    };

    let mut builder = from_variables()
        .with_bucket_name(&setup.bucket)
        .with_region(&region)
        .with_retry(Setup::retry_config())
        .with_http_connector(service.clone())
        .with_config(Setting::DisableBulkDelete, "true");
    let is_virtual = profile.get("s3.addressing_style").is_some_and(|style| style == "virtual");
    builder = at_endpoint(builder, (&setup.bucket, &region), endpoint.clone(), is_virtual)?;
    if setup.is_anonymous || variable("AWS_SKIP_SIGNATURE").is_some_and(|value| value != "false") {
        builder = builder.with_skip_signature(true);
    } else {
        builder = with_credentials(builder, &profile, setup)?;
        let credentials = lasting(builder.clone().build().map_err(misconfigured)?.credentials());
        service.signer = Some((credentials.clone(), region.clone()));
        builder = builder.with_credentials(credentials).with_http_connector(service.clone());
    }
    let objects = Arc::new(builder.build().map_err(misconfigured)?);
    Ok(Store {
        objects,
        endpoint: endpoint.unwrap_or_default(),
        region: Some(region),
        client: service.client,
    })
}

/// Empty variables count as unset. A secret or a session's token counts only beside a key from there.
fn from_variables() -> AmazonS3Builder {
    let has_key = variable("AWS_ACCESS_KEY_ID").is_some();
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let settings = names.filter(|name| name.starts_with("AWS_")).filter_map(|name| {
        let setting = name.to_ascii_lowercase().parse().ok()?;
        let is_stray = !has_key && matches!(setting, Setting::SecretAccessKey | Setting::Token);
        Some((setting, variable(&name).filter(|_| !is_stray)?))
    });
    settings.fold(AmazonS3Builder::new(), |builder, (setting, value)| {
        builder.with_config(setting, value)
    })
}

fn at_endpoint(
    builder: AmazonS3Builder,
    (bucket, region): (&str, &str),
    endpoint: Option<String>,
    is_virtual: bool,
) -> Result<AmazonS3Builder> {
    let of_china = |service| {
        region.starts_with("cn-").then(|| format!("https://{service}.{region}.amazonaws.com.cn"))
    };
    let sts = of_china("sts").filter(|_| builder.get_config_value(&Setting::StsEndpoint).is_none());
    let builder = sts
        .into_iter()
        .fold(builder, |builder, sts| builder.with_config(Setting::StsEndpoint, sts));
    let Some(endpoint) = endpoint.or(of_china("s3")) else {
        let builder =
            if is_virtual { builder.with_virtual_hosted_style_request(true) } else { builder };
        return Ok(if bucket.ends_with("--x-s3") {
            builder.with_s3_express(true)
        } else {
            builder
        });
    };
    let mut url = parse_url(&endpoint)?;
    let host = url.domain().filter(|_| is_virtual).map(|domain| format!("{bucket}.{domain}"));
    Ok(match host.map(|host| url.set_host(Some(&host))) {
        Some(Ok(())) => builder
            .with_virtual_hosted_style_request(true)
            .with_config(Setting::S3Endpoint, url.as_str().trim_end_matches('/')),
        _ => builder.with_config(Setting::S3Endpoint, endpoint),
    })
}

fn with_credentials(
    builder: AmazonS3Builder,
    profile: &Profile,
    setup: &Setup,
) -> Result<AmazonS3Builder> {
    let is_set = |names: &[&str]| names.iter().any(|name| variable(name).is_some());
    let from = |source: Source| Ok(builder.clone().with_credentials(source.giving(parse_keys)));
    if is_set(&["AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE"]) {
        return Ok(builder);
    }
    if ["role_arn", "sso_session", "sso_start_url", "login_session"]
        .iter()
        .any(|key| profile.get(key).is_some())
    {
        let script = "aws configure export-credentials --format process --profile \"$1\"";
        return from(Source::program(&[script, "sh", &profile.name], setup.is_renewal));
    }
    if let Some((id, secret)) =
        profile.get("aws_access_key_id").zip(profile.get("aws_secret_access_key"))
    {
        let builder = builder.with_access_key_id(id).with_secret_access_key(secret);
        return Ok(profile
            .get("aws_session_token")
            .into_iter()
            .fold(builder, AmazonS3Builder::with_token));
    }
    if let Some(command) = profile.get("credential_process") {
        return from(Source::program(&[&command], setup.is_renewal));
    }
    match variable("AWS_CONTAINER_CREDENTIALS_FULL_URI") {
        _ if is_set(&["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"]) => return Ok(builder),
        Some(_) if is_set(&["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"]) => return Ok(builder),
        Some(address) => return from(container(&address, &setup.service)?),
        None => {}
    }
    if variable("AWS_EC2_METADATA_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
    {
        return Err(denied("no credentials were found in variables or profiles"));
    }
    let service = variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    Ok(service.into_iter().fold(builder, |builder, service| {
        builder.with_metadata_endpoint(service.trim_end_matches('/'))
    }))
}

fn container(address: &str, service: &Service) -> Result<Source> {
    let url = parse_url(address)?;
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_near =
        CONTAINER_HOSTS.contains(&host) || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    if !is_near && url.scheme() != "https" {
        let problem = "AWS_CONTAINER_CREDENTIALS_FULL_URI names another machine";
        return Err(Error::usage(problem, "Use https, or an address on loopback"));
    }
    let token = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN").and_then(|token| token.parse().ok());
    Ok(Source::Metadata(
        service.clone().into(),
        url,
        HeaderMap::from_iter(token.map(|token| (AUTHORIZATION, token))),
    ))
}

/// A program and a container's service give the same JSON, but for the token's name.
fn parse_keys(text: &str) -> Option<(AwsCredential, Option<SystemTime>)> {
    let json: Value = serde_json::from_str(text).ok()?;
    let text = |name: &str| json[name].as_str().filter(|text| !text.is_empty()).map(String::from);
    let (key_id, secret_key) = text("AccessKeyId").zip(text("SecretAccessKey"))?;
    let expiry =
        text("Expiration").and_then(|time| chrono::DateTime::parse_from_rfc3339(&time).ok());
    Some((
        AwsCredential { key_id, secret_key, token: text("SessionToken").or(text("Token")) },
        expiry.map(Into::into),
    ))
}
