//! What `sslmode` and the certificate files ask of a connection.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

use landfall_core::{Error, Result};
use rustls::{
    ClientConfig,
    crypto::aws_lc_rs,
    pki_types::{PrivateKeyDer, pem::PemObject},
    version::TLS13,
};

use crate::{
    parameters::Parameters,
    verifier::{Trust, Verifier},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl FromStr for SslMode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "disable" => Ok(Self::Disable),
            "allow" => Ok(Self::Allow),
            "prefer" => Ok(Self::Prefer),
            "require" => Ok(Self::Require),
            "verify-ca" => Ok(Self::VerifyCa),
            "verify-full" => Ok(Self::VerifyFull),
            _ => Err(Error::setup("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")),
        }
    }
}

enum Roots {
    System,
    File { roots: PathBuf, revocations: Option<PathBuf> },
}

/// The files of a connection. They are read for each one, so a renewed certificate needs no restart.
pub(crate) struct Certificates {
    /// Without roots, any server is accepted. With roots, the chain is verified in every mode.
    roots: Option<Roots>,
    /// The client's certificate and its key.
    identity: Option<(PathBuf, PathBuf)>,
}

impl Certificates {
    /// A file that is named counts even if it is missing. libpq would go on without it, and so verify nothing.
    pub fn find(mode: SslMode, parameters: &Parameters, home: Option<&Path>) -> Result<Self> {
        let find = |parameter, default| {
            let in_home = || home.map(|home| home.join(".postgresql").join(default)).filter(|path| path.exists());
            parameters.get(parameter).map(PathBuf::from).or_else(in_home)
        };
        let roots = match find("sslrootcert", "root.crt") {
            _ if parameters.trusts_system_roots() => Some(Roots::System),
            Some(roots) => Some(Roots::File { roots, revocations: find("sslcrl", "root.crl") }),
            None if mode >= SslMode::VerifyCa => {
                return Err(Error::setup(
                    "there is no ~/.postgresql/root.crt to verify the server with; set sslrootcert to a file of root \
                     certificates, or to `system` for the system's",
                ));
            }
            None => None,
        };
        let identity = match (find("sslcert", "postgresql.crt"), find("sslkey", "postgresql.key")) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (Some(_), None) => return Err(Error::setup("there is a client certificate but no key; set sslkey")),
            (None, _) => None,
        };
        Ok(Self { roots, identity })
    }
}

pub(crate) struct Tls {
    certificates: Certificates,
    checks_name: bool,
    needs_tls13: bool,
}

impl Tls {
    pub fn new(mode: SslMode, certificates: Certificates, parameters: &Parameters) -> Self {
        let needs_tls13 = parameters.get("ssl_min_protocol_version") == Some("TLSv1.3");
        Self { certificates, checks_name: mode == SslMode::VerifyFull, needs_tls13 }
    }

    /// Whether it asks nothing that sqlx would do otherwise than libpq.
    pub fn only_encrypts(&self) -> bool {
        self.certificates.roots.is_none() && self.certificates.identity.is_none() && !self.needs_tls13
    }

    /// Reads the certificates and builds the TLS settings. This call blocks.
    pub fn client_config(&self) -> Result<ClientConfig> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let trust = self.certificates.roots.as_ref().map(|roots| {
            let (roots, revocations) = match roots {
                Roots::System => (rustls_native_certs::load_native_certs().certs, None),
                Roots::File { roots, revocations } => (read_all("sslrootcert", roots)?, revocations.as_ref()),
            };
            let revocations = revocations.map(|path| read_all("sslcrl", path)).transpose()?;
            Trust::new(roots, revocations.unwrap_or_default(), self.checks_name, provider.clone())
        });
        let verifier = Verifier { trust: trust.transpose()?, algorithms: provider.signature_verification_algorithms };
        let versions = if self.needs_tls13 { &[&TLS13] } else { rustls::DEFAULT_VERSIONS };
        let builder = ClientConfig::builder_with_provider(provider).with_protocol_versions(versions);
        let builder = builder.map_err(Error::setup)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key)) = &self.certificates.identity else { return Ok(builder.with_no_client_auth()) };
        let key = PrivateKeyDer::from_pem_slice(&read("sslkey", key)?)
            .map_err(|_| Error::setup("the file of sslkey must hold a PEM key that is not encrypted"))?;
        let config = builder.with_client_auth_cert(read_all("sslcert", certificate)?, key);
        config.map_err(|error| Error::setup(format!("sslcert and sslkey cannot be used: {error}")))
    }
}

fn read(parameter: &str, path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| Error::setup(format!("cannot read the file of {parameter}: {error}")))
}

fn read_all<T: PemObject>(parameter: &str, path: &Path) -> Result<Vec<T>> {
    let items = T::pem_slice_iter(&read(parameter, path)?).collect::<Result<Vec<_>, _>>();
    let items = items.ok().filter(|items| !items.is_empty());
    items.ok_or_else(|| Error::setup(format!("the file of {parameter} is empty, damaged or not in the PEM format")))
}
