//! The certificate authority of one run. Its key is only ever in this process's memory.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;

use crate::lock;

pub(crate) struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate: String,
    by_host: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl Authority {
    pub fn new() -> Result<Self, rcgen::Error> {
        let (key, mut params) = (KeyPair::generate()?, CertificateParams::default());
        params.distinguished_name.push(DnType::CommonName, "dryrun, for one rehearsal");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let certificate = params.self_signed(&key)?.pem();
        Ok(Self { issuer: Issuer::new(params, key), certificate, by_host: Mutex::default() })
    }

    /// Its own, as PEM.
    pub fn certificate(&self) -> &str {
        &self.certificate
    }

    /// What it takes to answer in the name of `host`.
    pub fn server_for(
        &self,
        host: &str,
    ) -> Result<Arc<ServerConfig>, Box<dyn Error + Send + Sync>> {
        let mut by_host = lock(&self.by_host);
        if let Some(known) = by_host.get(host) {
            return Ok(Arc::clone(known));
        }
        let name = host.trim_matches(['[', ']']).to_owned();
        let (key, mut params) = (KeyPair::generate()?, CertificateParams::new([name])?);
        // Python checks for both since 3.13.
        params.use_authority_key_identifier_extension = true;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let chain = vec![params.signed_by(&key, &self.issuer)?.into()];
        let mut config = ServerConfig::builder_with_provider(crate::cryptography())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key.into())?;
        config.alpn_protocols = vec![b"http/1.1".into(), b"http/1.0".into()];
        Ok(Arc::clone(by_host.entry(host.into()).or_insert(config.into())))
    }
}
