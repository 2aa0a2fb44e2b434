//! Judging the server's certificate. The web's rules are stricter than libpq's in two ways that matter, since
//! PostgreSQL's own manual has users make such certificates: one that is its own root, and one with only a common name.

use std::sync::Arc;

use der::{Decode, Reader, SliceReader, asn1::AnyRef};
use landfall_core::{Error, Result};
use rustls::{
    CertificateError, DigitallySignedStruct, Error as TlsError, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

/// A certificate's common name has the object identifier 2.5.4.3.
const COMMON_NAME: [u8; 3] = [0x55, 4, 3];

#[derive(Debug)]
pub(crate) struct Verifier {
    /// If this is `None`, any certificate is accepted.
    pub trust: Option<Trust>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
pub(crate) struct Trust {
    roots: Vec<CertificateDer<'static>>,
    web: Arc<WebPkiServerVerifier>,
    checks_name: bool,
}

impl Trust {
    pub fn new(
        roots: Vec<CertificateDer<'static>>,
        revocations: Vec<CertificateRevocationListDer<'static>>,
        checks_name: bool,
        provider: Arc<CryptoProvider>,
    ) -> Result<Self> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let builder = WebPkiServerVerifier::builder_with_provider(Arc::new(store), provider);
        let web = builder.with_crls(revocations).enforce_revocation_expiration().build();
        let web = web.map_err(|error| Error::setup(format!("sslrootcert or sslcrl cannot be used: {error}")))?;
        Ok(Self { roots, web, checks_name })
    }

    /// Whether `error` leaves the chain proven. The dates are checked before either of these errors can arise.
    fn excuses(&self, error: &CertificateError, certificate: &CertificateDer<'_>) -> bool {
        match error {
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => true,
            CertificateError::Other(other) => {
                matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
                    && self.roots.iter().any(|root| root == certificate)
            }
            _ => false,
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, TlsError> {
        let Some(trust) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        match trust.web.verify_server_cert(certificate, intermediates, host, ocsp_response, now) {
            Err(TlsError::InvalidCertificate(error)) if trust.excuses(&error, certificate) => {
                if trust.checks_name {
                    verify_name(certificate, host)?;
                }
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, TlsError> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, TlsError> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// The common name counts only in a certificate that has no alternative names.
fn verify_name(certificate: &CertificateDer<'_>, host: &ServerName<'_>) -> Result<(), TlsError> {
    match verify_server_name(&ParsedCertificate::try_from(certificate)?, host) {
        Err(TlsError::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. }))
            if presented.is_empty() && common_name(certificate).is_some_and(|name| covers(&name, &host.to_str())) =>
        {
            Ok(())
        }
        verdict => verdict,
    }
}

fn common_name(certificate: &CertificateDer<'_>) -> Option<String> {
    let certificate = webpki::EndEntityCert::try_from(certificate).ok()?;
    let mut subject = SliceReader::new(certificate.subject()).ok()?;
    while !subject.is_finished() {
        // Each part of a subject is a set that holds a pair of an attribute's type and its value.
        let part = AnyRef::decode(&mut subject).ok()?;
        let pair = AnyRef::decode(&mut SliceReader::new(part.value()).ok()?).ok()?;
        let mut pair = SliceReader::new(pair.value()).ok()?;
        if AnyRef::decode(&mut pair).ok()?.value() == COMMON_NAME {
            return String::from_utf8(AnyRef::decode(&mut pair).ok()?.value().to_vec()).ok();
        }
    }
    None
}

/// A leading `*` stands for exactly one label.
fn covers(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => domain.eq_ignore_ascii_case(rest),
        _ => name.eq_ignore_ascii_case(host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_covers_one_label() {
        assert!(covers("*.example.com", "DB.Example.com") && covers("db.example.com", "db.example.com"));
        for host in ["example.com", "a.db.example.com", "db.example.org", "localhost"] {
            assert!(!covers("*.example.com", host), "{host}");
        }
    }
}
