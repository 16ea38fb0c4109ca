//! The object store. A run's objects have names that start with the run's own.

use crate::{Error, Nats};
use futures_util::TryStreamExt;
use tokio::io::{AsyncRead, AsyncWrite};

impl Nats {
    pub async fn put(&self, name: &str, mut content: impl AsyncRead + Unpin) -> Result<(), Error> {
        Ok(self.objects.put(name, &mut content).await.map(drop)?)
    }

    /// Under a new name, which it gives.
    pub async fn put_new(&self, run: &str, content: impl AsyncRead + Unpin) -> Result<String, Error> {
        let name = format!("{run}/{:016x}", fastrand::u64(..));
        self.put(&name, content).await.map(|()| name)
    }

    /// The content is checked against its hash.
    pub async fn get(&self, name: &str, into: &mut (impl AsyncWrite + Unpin)) -> Result<(), Error> {
        Ok(tokio::io::copy(&mut self.objects.get(name).await?, into).await.map(drop)?)
    }

    pub async fn has(&self, name: &str) -> bool {
        self.objects.info(name).await.is_ok_and(|object| !object.deleted)
    }

    pub async fn remove(&self, name: &str) {
        let _ = self.objects.delete(name).await;
    }

    pub(crate) async fn remove_objects(&self, run: &str) -> Result<(), Error> {
        for object in self
            .objects
            .list()
            .await?
            .try_collect::<Vec<_>>()
            .await?
            .iter()
            .filter(|object| object.name.starts_with(run))
        {
            self.remove(&object.name).await;
        }
        Ok(())
    }
}
