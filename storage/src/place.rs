//! An object, or the objects under a prefix.

use std::fs::File;
use std::io::{self, ErrorKind::NotFound};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};

use crate::stores::{Store, is_missing, lacks_bucket};
use crate::{Blob, Pending};

/// A larger file is sent in parts of this size, all at once. S3 takes none below 5 MiB.
const PART_BYTES: u64 = 8 << 20;
const LISTING_ATTEMPTS: usize = 5;

#[derive(Clone)]
pub struct Place {
    pub(crate) store: Arc<Store>,
    pub(crate) key: Path,
}

/// An object as it was when it was listed.
#[derive(Debug, Clone)]
pub struct Object {
    pub place: Place,
    pub len: u64,
    /// Changes whenever the content does.
    pub tag: Option<String>,
    pub modified_micros: i64,
}

impl std::fmt::Debug for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.url())
    }
}

impl Place {
    pub fn url(&self) -> String {
        if self.key.is_root() { self.store.root.clone() } else { format!("{}/{}", self.store.root, self.key) }
    }

    /// `relative` is taken as it stands, so what Hive has escaped is not escaped twice.
    pub fn join(&self, relative: &str) -> io::Result<Place> {
        Ok(self.at(Path::parse(format!("{}/{relative}", self.key)).map_err(io::Error::other)?))
    }

    fn at(&self, key: Path) -> Place {
        Place { store: self.store.clone(), key }
    }

    fn object(&self, found: ObjectMeta) -> Object {
        let modified_micros = found.last_modified.timestamp_micros();
        Object { place: self.at(found.location), len: found.size, tag: found.e_tag, modified_micros }
    }

    fn request<T: Send + 'static, F: Future<Output = object_store::Result<T>> + Send + 'static>(
        &self,
        request: impl FnOnce(Place) -> F,
    ) -> Pending<T> {
        let (store, request) = (self.store.clone(), request(self.clone()));
        Pending::start(async move { request.await.map_err(|cause| store.error(cause)) })
    }

    /// `None` if there is no such object.
    pub fn find(&self) -> io::Result<Option<Object>> {
        if self.key.is_root() {
            return Ok(None);
        }
        match self.request(async |own| own.store.client.head(&own.key).await).wait() {
            Err(cause) if cause.kind() == NotFound => Ok(None),
            found => Ok(Some(self.object(found?))),
        }
    }

    /// The objects at any depth under it, in order, without the empty ones that stand for folders.
    pub fn list(&self) -> Pending<Vec<Object>> {
        self.request(async |own| {
            let found = whole_listing(|| own.store.client.list(Some(&own.key)).try_collect()).await;
            let mut found: Vec<ObjectMeta> = unless_missing(found)?;
            found.sort_by(|a, b| a.location.cmp(&b.location));
            Ok(found.into_iter().filter(|found| found.size > 0).map(|found| own.object(found)).collect())
        })
    }

    /// The names of the folders and the objects directly under it.
    pub fn children(&self) -> Pending<(Vec<String>, Vec<Object>)> {
        self.request(async |own| {
            let found = whole_listing(|| own.store.client.list_with_delimiter(Some(&own.key))).await;
            let (folders, objects) = unless_missing(found.map(|found| (found.common_prefixes, found.objects)))?;
            let folders = folders.iter().filter_map(|folder| folder.filename().map(str::to_owned)).collect();
            Ok((folders, objects.into_iter().map(|found| own.object(found)).collect()))
        })
    }

    /// The object appears whole or not at all.
    pub fn put(&self, content: Blob) -> Pending<()> {
        self.request(async move |own| {
            let read = |at: u64| {
                let part = content.read(at..content.len().min(at + PART_BYTES));
                part.map_err(|cause| object_store::Error::Generic { store: "staging", source: cause.into() })
            };
            if content.len() <= PART_BYTES {
                return own.store.client.put(&own.key, read(0)?.into()).await.map(drop);
            }
            let (mut upload, mut parts) = (own.store.client.put_multipart(&own.key).await?, Vec::new());
            for at in (0..content.len()).step_by(PART_BYTES as usize) {
                parts.push(upload.put_part(read(at)?.into()));
            }
            if let Err(cause) = futures::future::try_join_all(parts).await {
                _ = upload.abort().await;
                return Err(cause);
            }
            upload.complete().await.map(drop)
        })
    }

    pub fn put_file(&self, file: File) -> Pending<()> {
        Blob::local(Arc::new(file)).map_or_else(|cause| Pending::ready(Err(cause)), |content| self.put(content))
    }

    /// Moves those of `sources` that exist here, in turn. At every moment the object is in one place at least.
    pub fn take(&self, sources: Vec<Place>) -> Pending<()> {
        self.request(async |own| {
            for source in sources {
                // Stores differ in how they report a missing source.
                if let Err(cause) = own.store.client.rename(&source.key, &own.key).await
                    && (lacks_bucket(&cause)
                        || !own.store.client.head(&source.key).await.is_err_and(|cause| is_missing(&cause)))
                {
                    return Err(cause);
                }
            }
            Ok(())
        })
    }

    pub fn delete(&self) -> Pending<()> {
        self.request(async |own| unless_missing(own.store.client.delete(&own.key).await))
    }

    /// Deletes the objects under it.
    pub fn clear(&self) -> Pending<()> {
        self.request(async |own| {
            let keys = own.store.client.list(Some(&own.key)).map_ok(|found| found.location).boxed();
            unless_missing(own.store.client.delete_stream(keys).try_for_each(async |_| Ok(())).await)
        })
    }
}

/// `object_store` retries a listing's request, but not an answer that breaks off.
async fn whole_listing<T, F: Future<Output = object_store::Result<T>>>(
    list: impl Fn() -> F,
) -> object_store::Result<T> {
    for _ in 1..LISTING_ATTEMPTS {
        match list().await {
            Err(cause) if cause.to_string().contains("response body") => {}
            listed => return listed,
        }
    }
    list().await
}

fn unless_missing<T: Default>(result: object_store::Result<T>) -> object_store::Result<T> {
    match result {
        Err(cause) if is_missing(&cause) => Ok(T::default()),
        other => other,
    }
}
