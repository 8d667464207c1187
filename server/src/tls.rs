//! Whether, and with which certificate, connections are encrypted.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use logmill_engine::{Error, ErrorKind, Result};
use pgwire::tokio::tokio_rustls::TlsAcceptor;
use pgwire::tokio::tokio_rustls::rustls::ServerConfig;
use pgwire::tokio::tokio_rustls::rustls::crypto::ring;
use pgwire::tokio::tokio_rustls::rustls::pki_types::pem::PemObject;
use pgwire::tokio::tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

#[derive(Clone)]
pub enum Encryption {
    /// The server listens on loopback only.
    Unset,
    /// The user has said that the network is to be trusted.
    Off,
    /// Every client that is not on loopback must use it.
    Tls(TlsAcceptor),
}

impl Encryption {
    /// Both files are PEM. The first has the server's certificate, and then any that signed it.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it needs only a C compiler to build")]
    pub fn with_certificate(chain: &Path, key: &Path) -> Result<Encryption> {
        let unusable = |path: &Path, cause: String| {
            Error::new(ErrorKind::InvalidOption, format!("cannot use {} for TLS: {cause}", path.display()))
        };
        let certificates = CertificateDer::pem_file_iter(chain)
            .and_then(Iterator::collect)
            .map_err(|cause| unusable(chain, cause.to_string()))?;
        let secret = PrivateKeyDer::from_pem_file(key).map_err(|cause| unusable(key, cause.to_string()))?;
        let config =
            ServerConfig::builder_with_provider(ring::default_provider().into()).with_safe_default_protocol_versions();
        let config = config.and_then(|config| config.with_no_client_auth().with_single_cert(certificates, secret));
        Ok(Encryption::Tls(Arc::new(config.map_err(|cause| unusable(chain, cause.to_string()))?).into()))
    }
}

pub fn is_loopback(address: &SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}
