//! How programs are told of a proxy and of certificates: the user's own, and then ours.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// Where systems keep their certificates in one file.
const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Each names a file that takes the place of a program's own certificates.
const BUNDLES: [&str; 11] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
    "NIX_SSL_CERT_FILE",
    "HTTPLIB2_CA_CERTS",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
    "HEX_CACERTS_PATH",
];

/// These get no whole bundle, which Node would parse at each start and npm for each connection.
const ADDITIONS: [&str; 3] = ["NODE_EXTRA_CA_CERTS", "npm_config_cafile", "DENO_CERT"];

/// The later ones outrank a proxy in a program's own settings.
const PROXIES: [&str; 10] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "http_proxy",
    "https_proxy",
    "npm_config_proxy",
    "npm_config_https_proxy",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
    "CARGO_HTTP_PROXY",
    "GLOBAL_AGENT_HTTP_PROXY",
];

const EXCEPTIONS: [&str; 3] = ["NO_PROXY", "no_proxy", "npm_config_noproxy"];
const LOOPBACK: &str = "localhost,.localhost,127.0.0.1,127.0.0.2,127.0.0.0/8,::1,0.0.0.0";

pub(crate) struct Settings {
    system: Option<PathBuf>,
    /// The files that the user's variables name.
    bundles: BTreeSet<PathBuf>,
    additions: BTreeSet<PathBuf>,
    /// Where commands find ours.
    own_bundle: PathBuf,
    own_addition: PathBuf,
    own_wgetrc: PathBuf,
}

impl Settings {
    pub fn of_this_process(folder: &Path) -> Self {
        let named = |names: &[&str]| {
            names.iter().filter_map(env::var_os).flat_map(fs::canonicalize).collect()
        };
        Self {
            system: SYSTEM_BUNDLES.iter().find_map(|it| fs::canonicalize(it).ok()),
            bundles: named(&BUNDLES),
            additions: named(&ADDITIONS),
            own_bundle: folder.join("certificates.pem"),
            own_addition: folder.join("authority.pem"),
            own_wgetrc: folder.join("wgetrc"),
        }
    }

    pub fn files(&self, authority: &str) -> Vec<(PathBuf, String)> {
        let bundle = joined(authority, self.all());
        let addition =
            joined(authority, self.additions.iter().filter(|it| self.system.as_ref() != Some(it)));
        // Programs that use GnuTLS heed no variable. Only an overlay can replace the system's file.
        let system = self.system.iter().map(|it| (it.clone(), joined(authority, [it])));
        let wgetrc = env::var_os("WGETRC").map(PathBuf::from);
        let wgetrc = joined("", &wgetrc.or(env::home_dir().map(|it| it.join(".wgetrc"))));
        let wgetrc = format!("{wgetrc}ca_certificate = {}\n", self.own_bundle.display());
        let own = [&self.own_bundle, &self.own_addition, &self.own_wgetrc].map(PathBuf::clone);
        system.chain(own.into_iter().zip([bundle, addition, wgetrc])).collect()
    }

    /// The variables that send a command's requests to `url`.
    pub fn variables(&self, url: &str, with_loopback: bool) -> Vec<(String, String)> {
        let (bundle, addition) =
            (self.own_bundle.to_string_lossy(), self.own_addition.to_string_lossy());
        let values: [(&[&str], &str); 7] = [
            (&PROXIES, url),
            (&["ALL_PROXY", "all_proxy"], ""),
            (&EXCEPTIONS, if with_loopback { "" } else { LOOPBACK }),
            (&BUNDLES, &bundle),
            (&ADDITIONS, &addition),
            (&["WGETRC"], &self.own_wgetrc.to_string_lossy()),
            (&["NODE_USE_ENV_PROXY"], "1"),
        ];
        let pairs =
            values.iter().flat_map(|(names, value)| names.iter().map(move |name| (name, value)));
        pairs.map(|(name, value)| (name.to_string(), value.to_string())).collect()
    }

    /// The authorities that the user trusts for servers.
    pub fn roots(&self) -> RootCertStore {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        for file in self.all().flat_map(CertificateDer::pem_file_iter) {
            roots.add_parsable_certificates(file.flatten());
        }
        roots
    }

    fn all(&self) -> impl Iterator<Item = &PathBuf> {
        BTreeSet::from_iter(self.system.iter().chain(&self.bundles).chain(&self.additions))
            .into_iter()
    }
}

fn joined<'a>(start: &str, files: impl IntoIterator<Item = &'a PathBuf>) -> String {
    let texts = files.into_iter().flat_map(fs::read);
    texts.fold(start.into(), |all, text| {
        all + String::from_utf8_lossy(&text).trim_start_matches('\u{feff}') + "\n"
    })
}
