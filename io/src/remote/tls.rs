//! Which servers are trusted.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use wds_core::{Error, Kind, Result};

/// Those in a file, or else the system's, for which SSL_CERT_FILE can name others.
pub(super) fn authorities(bundle: Option<&Path>) -> Result<Vec<CertificateDer<'static>>> {
    let Some(path) = bundle else { return Ok(rustls_native_certs::load_native_certs().certs) };
    let found = rustls_native_certs::load_certs_from_paths(Some(path), None).certs;
    if found.is_empty() {
        let problem = format!("{} holds no certificate", path.display());
        return Err(Error::usage(problem, "Correct AWS_CA_BUNDLE, or the profile's ca_bundle"));
    }
    Ok(found)
}

pub(super) fn config(trusted: Vec<CertificateDer<'static>>) -> Result<ClientConfig> {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds with any C compiler"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| {
            Error::new(Kind::Internal, format!("cannot set up TLS: {error}"), "Please report this")
        })?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    Ok(match WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build() {
        Ok(usual) => builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { usual, trusted })),
        Err(_no_roots) => builder.with_root_certificates(RootCertStore::empty()),
    }
    .with_no_client_auth())
}

/// As OpenSSL does, it accepts a server whose own certificate is a trusted authority.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        others: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.usual.verify_server_cert(own, others, name, ocsp, now) {
            // That complaint comes only once the dates have passed their check.
            Err(error)
                if error.to_string().contains("CaUsedAsEndEntity")
                    && self.trusted.contains(own) =>
            {
                verify_server_name(&ParsedCertificate::try_from(own)?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
