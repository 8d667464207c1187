//! The one spelling of a URL. Its path is the object's key as it stands, as in Hadoop: `%2F` is three characters.

use std::io::{self, ErrorKind::InvalidInput};

pub fn is_url(location: &str) -> bool {
    location.split_once("://").is_some_and(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphanumeric()))
}

/// What all the URLs that may lead to one object have in common: Azure has five schemes and an optional account, and
/// HDFS an optional host. A path stays as it is.
pub fn common_form(location: &str) -> String {
    let Ok(Url { scheme, host, key }) = Url::parse(location) else { return location.to_owned() };
    let (kind, bucket) = (section(&scheme).unwrap_or_default(), host.split('@').next().unwrap_or(host));
    format!("{kind}://{}/{key}", if kind == "hdfs" { "cluster".to_owned() } else { bucket.to_ascii_lowercase() })
}

/// With `s3` for `s3a` and `s3n`, and no slash at the end.
pub fn normal_url(url: &str) -> io::Result<String> {
    let Url { scheme, host, key } = Url::parse(url)?;
    Ok([format!("{scheme}://{host}")]
        .into_iter()
        .chain(key.parts().map(|part| part.as_ref().into()))
        .collect::<Vec<_>>()
        .join("/"))
}

pub(crate) struct Url<'a> {
    pub scheme: String,
    pub host: &'a str,
    pub key: object_store::path::Path,
}

impl Url<'_> {
    pub fn parse(url: &str) -> io::Result<Url<'_>> {
        let refuse = |why: String| io::Error::new(InvalidInput, why);
        let (scheme, rest) = url.split_once("://").ok_or_else(|| refuse(format!("{url} is not a URL")))?;
        let (host, key) = rest.split_once('/').unwrap_or((rest, ""));
        let scheme = match &*scheme.to_ascii_lowercase() {
            "s3a" | "s3n" => "s3".to_owned(),
            other => other.to_owned(),
        };
        let has_login = match section(&scheme) {
            Some("hdfs") => host.contains('@'),
            Some("azure") => host.contains(':') || key.contains("sig="),
            Some(_) => host.contains([':', '@']),
            None => {
                return Err(refuse(format!("logmill reads s3, s3a, gs, az, abfss, wasbs and hdfs URLs, not {scheme}")));
            }
        };
        if has_login {
            let why = "a URL cannot hold credentials, nor a bucket a port: they go in the environment or logmill.toml";
            return Err(refuse(why.to_owned()));
        }
        // The name becomes part of a request's address.
        let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._@:".contains(c)) && !host.starts_with('.');
        if !is_name || (host.is_empty() && scheme != "hdfs") {
            return Err(refuse(format!("{url} does not name a bucket")));
        }
        let key = object_store::path::Path::parse(key);
        Ok(Url { scheme, host, key: key.map_err(|_| refuse(format!("{url} has a part that is empty, . or ..")))? })
    }

    pub fn root(&self) -> String {
        format!("{}://{}", self.scheme, self.host)
    }
}

/// The part of the settings that is about a scheme.
pub(crate) fn section(scheme: &str) -> Option<&'static str> {
    match scheme {
        "s3" => Some("s3"),
        "gs" => Some("gcs"),
        "az" | "abfs" | "abfss" | "wasb" | "wasbs" => Some("azure"),
        "hdfs" | "viewfs" => Some("hdfs"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_one_spelling() {
        for (written, normal) in [
            ("S3A://logs/a%2Fb/dt=1 2/", "s3://logs/a%2Fb/dt=1 2"),
            ("s3n://logs", "s3://logs"),
            ("hdfs://name:8020/user", "hdfs://name:8020/user"),
            ("abfss://logs@shop.dfs.core.windows.net/a", "abfss://logs@shop.dfs.core.windows.net/a"),
        ] {
            assert_eq!(normal_url(written).unwrap(), normal);
        }
        for bad in ["s3://a/../b", "s3://a/b//c", "s3:///a", "s3://../a", "s3://a?b/c", "ftp://a/b"] {
            assert!(normal_url(bad).is_err(), "{bad}");
        }
        for secret in ["s3a://id:hun/ter2@logs/a", "s3://id:ter2@logs", "az://logs/a?sig=ter2"] {
            assert!(!normal_url(secret).unwrap_err().to_string().contains("ter2"));
        }
        assert_eq!(common_form("wasbs://logs@shop.blob.core.windows.net/a"), common_form("az://logs/a"));
        assert_eq!(common_form("hdfs:///a"), common_form("hdfs://name:8020/a"));
        assert_ne!(common_form("s3://logs/a"), common_form("gs://logs/a"));
    }
}
