//! What one HTTP model API has to supply: its spelling of requests, and its reading of replies.

use super::{Body, Extent, failure};
use crate::{ModelError, Request, Settings, applied::Applied, opaque::Maker};
use reqwest::Url;
use serde::Deserialize;
use std::{borrow::Cow, ops::Deref};
use troupe_scenarios::{Api, Provider, catalog::Facts};
use troupe_session::{Attachment, Reply, ToolSpec};

pub trait Dialect: Send + Sync + 'static {
    const API: Api;
    type Reading: Reading;
    fn new(provider: &Provider, base: &Url) -> Self;
    /// What follows the base address.
    fn path(base: &Url) -> &'static str;
    fn facts(&self, model: &str) -> Facts;
    /// Drops the settings that can be done without, and fails, with the fix, on any other that would be refused.
    fn fit(&self, applied: &mut Applied, has_tools: bool) -> Result<(), String>;
    /// The request's `output`, if any, is fit for strict mode.
    fn body(&self, request: Request<'_>, applied: &Applied) -> Body;

    /// The headers that carry the key, and any that the API demands.
    fn headers(key: Option<&str>) -> Vec<(&'static str, String)> {
        Vec::from_iter(key.map(|key| ("authorization", format!("Bearer {key}"))))
    }

    fn maker(model: &str) -> Maker<'_> {
        Maker { api: Self::API, model }
    }

    fn apply<'a>(&self, model: &str, tools: &[ToolSpec], settings: &'a Settings) -> Result<Applied<'a>, String> {
        let mut applied = Applied::new(self.facts(model), settings)?;
        self.fit(&mut applied, !tools.is_empty())?;
        Ok(applied)
    }
}

/// A reply as it arrives.
pub trait Reading: Default + Send {
    /// Takes one event's data, and says whether it was the last.
    fn event(&mut self, data: &str) -> Result<bool, ModelError>;
    /// How the text of the reply starts, as far as that is known.
    fn so_far(&self) -> &str;
    fn extent(&self) -> Extent;

    /// Fails if the model never said that it had finished.
    fn reply(self, maker: Maker) -> Result<Reply, ModelError>;

    /// Takes the body of a server that answers in one piece although it was asked to stream.
    fn whole(&mut self, body: &str) -> Result<(), ModelError> {
        self.event(body).map(drop)
    }
}

/// Borrows from the event where it can. serde does not do that for a `Cow` directly inside an `Option`.
#[derive(Deserialize)]
pub struct Borrowed<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Borrowed<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

pub fn parse<'a, T: Deserialize<'a>>(data: &'a str) -> Result<T, ModelError> {
    serde_json::from_str(data).map_err(|error| failure::malformed(data, &error))
}

pub fn is_image(file: &Attachment) -> bool {
    file.media_type.starts_with("image/")
}
