//! The warehouse as a read-only `ObjectStore`. It finds a data file whether it is staged, live or retired.

use std::fmt;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::execution::object_store::ObjectStoreUrl;
use futures::StreamExt;
use futures::stream::BoxStream;
use logmill_catalog::{Context, Error, ErrorKind, Warehouse};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
};
use object_store::{PutMultipartOptions, PutOptions, PutPayload, PutResult, Result};

pub fn store_url() -> datafusion::error::Result<ObjectStoreUrl> {
    ObjectStoreUrl::parse("logmill://warehouse")
}

/// A file never changes, so it needs no time or version.
pub fn meta(path: &str, size: u64) -> Result<ObjectMeta> {
    Ok(ObjectMeta { location: Path::parse(path)?, last_modified: Default::default(), size, e_tag: None, version: None })
}

#[derive(Debug)]
pub struct Store(pub Warehouse);

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("warehouse")
    }
}

impl Store {
    async fn with_file<T: Send + 'static>(
        &self,
        path: &Path,
        read: impl FnOnce(File) -> std::io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (warehouse, path) = (self.0.clone(), path.to_string());
        let damaged =
            |path: &str, cause| Error::new(ErrorKind::Damaged, format!("data file {path} cannot be read: {cause}"));
        let done = tokio::task::spawn_blocking(move || {
            read(warehouse.open_file(&path)?).map_err(|cause| damaged(&path, cause))
        })
        .await;
        done.internal()
            .flatten()
            .map_err(|error| object_store::Error::Generic { store: "warehouse", source: Box::new(error) })
    }
}

fn read_only<T>() -> Result<T> {
    Err(object_store::Error::NotSupported { source: "queries only read the files that the metastore lists".into() })
}

#[async_trait]
impl ObjectStore for Store {
    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let (size, file) = self.with_file(location, |file| Ok((file.metadata()?.len(), file))).await?;
        let range = match options.range {
            Some(object_store::GetRange::Bounded(range)) => range,
            Some(range) => range.as_range(size).or_else(|_| read_only())?,
            None => 0..size,
        };
        let payload = GetResultPayload::File(file, location.as_ref().into());
        Ok(GetResult { payload, meta: meta(location.as_ref(), size)?, range, attributes: Default::default() })
    }

    async fn get_ranges(&self, location: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let ranges = ranges.to_vec();
        self.with_file(location, move |file| {
            // A damaged footer can ask for any range, so it is checked before memory is taken for it.
            let size = file.metadata()?.len();
            let read = |range: Range<u64>| {
                let len = range
                    .end
                    .checked_sub(range.start)
                    .filter(|_| range.end <= size)
                    .ok_or(std::io::ErrorKind::UnexpectedEof)?;
                let mut bytes = vec![0; len as usize];
                file.read_exact_at(&mut bytes, range.start).map(|()| bytes.into())
            };
            ranges.into_iter().map(read).collect()
        })
        .await
    }

    async fn put_opts(&self, _: &Path, _: PutPayload, _: PutOptions) -> Result<PutResult> {
        read_only()
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        read_only()
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        paths.map(|_| read_only()).boxed()
    }

    fn list(&self, _: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        futures::stream::iter([read_only()]).boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        read_only()
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        read_only()
    }
}
