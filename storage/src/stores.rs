//! A client for each bucket, set up from the environment and then from the configuration file.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, io};

use hdfs_native_object_store::HdfsObjectStoreBuilder;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::{BackoffConfig, ObjectStore, RetryConfig};

use crate::Place;
use crate::url::{Url, section};

const RETRY_SECONDS: &str = "retry_seconds";
const DEFAULT_RETRY_SECONDS: u64 = 20;
const VARIABLES: [&str; 3] = ["AWS_", "GOOGLE_", "AZURE_"];
/// A setting or variable with one of these in its name is a credential.
const SECRET_WORDS: [&str; 4] = ["key", "secret", "token", "sas"];

/// By section: `s3`, `gcs`, `azure`, `hdfs`, or the URL of one bucket, which takes the place of its scheme's.
pub type Settings = BTreeMap<String, BTreeMap<String, String>>;

/// Clones share their connections.
#[derive(Clone, Default)]
pub struct Stores {
    settings: Arc<Settings>,
    open: Arc<Mutex<HashMap<String, Arc<Store>>>>,
}

pub(crate) struct Store {
    /// The URL of the bucket.
    pub root: String,
    pub client: Box<dyn ObjectStore>,
    secrets: Vec<String>,
}

impl fmt::Debug for Stores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Stores")
    }
}

impl Stores {
    pub fn new(settings: Settings) -> io::Result<Stores> {
        let named = |name: String| match &*name {
            "s3" | "gcs" | "azure" | "hdfs" => Ok(name),
            _ if crate::is_url(&name) => crate::normal_url(&name),
            _ => {
                Err(io::Error::other(format!("there is no section {name}: there are s3, gcs, azure, hdfs and buckets")))
            }
        };
        let sections = settings.into_iter().map(|(name, section)| Ok((named(name)?, section)));
        Ok(Stores { settings: Arc::new(sections.collect::<io::Result<_>>()?), open: Arc::default() })
    }

    /// It sends no request.
    pub fn place(&self, url: &str) -> io::Result<Place> {
        let (url, Stores { settings, open }) = (Url::parse(url)?, self);
        let (root, mut open) = (url.root(), open.lock().unwrap_or_else(PoisonError::into_inner));
        if !open.contains_key(&root) {
            let own = settings.get(&root).or_else(|| settings.get(section(&url.scheme)?)).cloned().unwrap_or_default();
            let secrets = secrets(&own);
            let client = connect(&url, own).map_err(|cause| io::Error::other(without(&secrets, cause.to_string())))?;
            open.insert(root.clone(), Arc::new(Store { root: root.clone(), client, secrets }));
        }
        Ok(Place { store: open[&root].clone(), key: url.key })
    }
}

fn variables() -> impl Iterator<Item = (String, String)> {
    let all = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    all.filter(|(name, _)| VARIABLES.iter().any(|start| name.starts_with(start)))
}

fn secrets(settings: &BTreeMap<String, String>) -> Vec<String> {
    let is_secret = |name: &str| SECRET_WORDS.iter().any(|word| name.to_ascii_lowercase().contains(word));
    let all = variables().chain(settings.clone());
    all.filter(|(name, value)| is_secret(name) && !value.is_empty()).map(|(_, value)| value).collect()
}

fn connect(
    url: &Url,
    mut settings: BTreeMap<String, String>,
) -> Result<Box<dyn ObjectStore>, Box<dyn std::error::Error>> {
    let seconds = settings.remove(RETRY_SECONDS).map_or(Ok(DEFAULT_RETRY_SECONDS), |seconds| seconds.parse());
    let retry = RetryConfig {
        backoff: BackoffConfig { max_backoff: Duration::from_secs(2), ..BackoffConfig::default() },
        max_retries: 1000,
        retry_timeout: Duration::from_secs(seconds.map_err(|_| format!("{RETRY_SECONDS} must be a whole number"))?),
    };
    // Whoever writes an http:// endpoint has chosen it.
    let is_plain = variables()
        .chain(settings.clone())
        .any(|(name, value)| name.to_ascii_lowercase().contains("endpoint") && value.starts_with("http://"));
    macro_rules! built {
        ($builder:expr) => {{
            let mut builder = $builder.with_retry(retry);
            for (name, value) in
                is_plain.then(|| ("allow_http".to_owned(), "true".to_owned())).into_iter().chain(settings)
            {
                builder = builder.with_config(name.parse()?, value);
            }
            Box::new(builder.build()?)
        }};
    }
    Ok(match section(&url.scheme) {
        Some("s3") => built!(
            match settings.contains_key("access_key_id") {
                // A session token in the environment belongs to other keys.
                true => variables()
                    .filter(|(name, _)| name.starts_with("AWS_") && !name.ends_with("TOKEN"))
                    .filter(|(name, _)| !(name.contains("ENDPOINT") && settings.contains_key("endpoint")))
                    .filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value)))
                    .fold(AmazonS3Builder::new(), |builder, (name, value)| builder.with_config(name, value)),
                false => AmazonS3Builder::from_env(),
            }
            .with_bucket_name(url.host)
        ),
        Some("gcs") => built!(GoogleCloudStorageBuilder::from_env().with_bucket_name(url.host)),
        Some("azure") => built!(match url.host.split_once('@') {
            Some((container, host)) => MicrosoftAzureBuilder::from_env()
                .with_container_name(container)
                .with_account(host.split('.').next().unwrap_or(host)),
            None => MicrosoftAzureBuilder::from_env().with_container_name(url.host),
        }),
        _ => {
            let builder = HdfsObjectStoreBuilder::new().with_config(settings);
            let builder = if url.host.is_empty() { builder } else { builder.with_url(url.root()) };
            Box::new(builder.with_io_runtime(crate::requests::runtime()?.handle().clone()).build()?)
        }
    })
}

/// Whether an error comes from a store that failed or refused, as opposed to from what was read.
pub fn is_outage(error: &(dyn std::error::Error + 'static)) -> bool {
    let mut causes = std::iter::successors(Some(error), |cause| cause.source());
    causes
        .any(|cause| cause.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == io::ErrorKind::NotConnected))
}

/// A bucket that does not exist is a mistake, and must not look like an empty one.
pub(crate) fn is_missing(cause: &object_store::Error) -> bool {
    matches!(cause, object_store::Error::NotFound { .. }) && !lacks_bucket(cause)
}

pub(crate) fn lacks_bucket(cause: &object_store::Error) -> bool {
    ["NoSuchBucket", "ContainerNotFound"].iter().any(|code| cause.to_string().contains(code))
}

impl Store {
    pub fn error(&self, cause: object_store::Error) -> io::Error {
        match cause {
            _ if is_missing(&cause) => io::Error::new(io::ErrorKind::NotFound, "there is no such object"),
            object_store::Error::Precondition { .. } => {
                io::Error::new(io::ErrorKind::StaleNetworkFileHandle, "it was replaced while it was read")
            }
            other => {
                let causes = std::iter::successors(Some(&other as &dyn std::error::Error), |cause| cause.source());
                let (said, root) = (other.to_string(), causes.last().map(ToString::to_string).unwrap_or_default());
                let said = if said.contains(&root) { said } else { format!("{said}: {root}") };
                io::Error::new(io::ErrorKind::NotConnected, without(&self.secrets, said))
            }
        }
    }
}

/// A server's answer can repeat the request with its key and token, and an address can have a signature in its query.
fn without(secrets: &[String], message: String) -> String {
    let element = |name: &str| Some(message.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let (own, answer) = (message.split('<').next().unwrap_or_default(), ["Code", "Message"].map(element));
    let words = own
        .split([' ', '\n'])
        .chain(answer.into_iter().flatten().flat_map(|text| text.split([' ', '\n'])))
        .filter(|word| !word.is_empty());
    let words: Vec<_> = words.map(|word| word.split('?').next().unwrap_or(word)).collect();
    secrets.iter().fold(words.join(" "), |message, secret| message.replace(secret, "***"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_message_keeps_its_cause_and_no_credential() {
        let said = "GET http://h/b?sig=abc gave 403: <Error><Code>Denied</Code><Message>KEY1 is unknown</Message>\
                    <CanonicalRequest>x-amz-security-token:temporary</CanonicalRequest></Error>";
        assert_eq!(super::without(&["KEY1".into()], said.into()), "GET http://h/b gave 403: Denied *** is unknown");
    }
}
