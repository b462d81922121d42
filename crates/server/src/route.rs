//! A route: what it takes, who may use it, and its handler. The OpenAPI document is made from these.

use grantwall_core::team::Role;
use grantwall_core::{Limits, nesting};
use grantwall_gate::Gate;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::failure::Failure;

const ID: &str = "{id}";

/// A request, read.
pub(crate) struct Asked<Query, Body> {
    /// What stands in the path's `{id}`.
    pub(crate) id: String,
    pub(crate) query: Query,
    pub(crate) body: Body,
    pub(crate) role: Role,
    /// It came with a session, and no key.
    pub(crate) is_console: bool,
    pub(crate) limits: Limits,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nothing {}

pub(crate) type Afterwards = Box<dyn FnOnce(&mut Gate) + Send>;

#[derive(Default)]
pub(crate) struct Reply {
    pub(crate) body: Value,
    /// For how many seconds from the request's start a later look is worth waiting for.
    pub(crate) wait: u32,
    /// Work that the caller need not wait for.
    pub(crate) afterwards: Option<Afterwards>,
}

pub(crate) type Answer = Result<Reply, Failure>;

pub(crate) fn reply(body: Value) -> Answer {
    Ok(Reply { body, ..Reply::default() })
}

type Handler = Box<dyn Fn(&mut Gate, Asked<&str, &[u8]>) -> Answer + Send + Sync>;

pub(crate) struct Route {
    pub(crate) method: &'static str,
    pub(crate) path: String,
    id_at: Option<usize>,
    pub(crate) least: Role,
    pub(crate) summary: &'static str,
    /// The keys of its answer.
    pub(crate) answers: &'static str,
    pub(crate) query: fn(&mut SchemaGenerator) -> Schema,
    pub(crate) body: fn(&mut SchemaGenerator) -> Schema,
    pub(crate) handler: Handler,
}

/// A filter that is left empty, as in `?kind=&source=`, is not given.
fn read_query<Query: DeserializeOwned>(query: &str) -> Result<Query, Failure> {
    let given: Vec<&str> = query.split('&').filter(|pair| !pair.ends_with('=')).collect();
    let given = given.join("&");
    let pairs = serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(given.as_bytes()));
    serde_path_to_error::deserialize(pairs).map_err(|error| Failure::unreadable(&error))
}

pub(crate) fn read_body<Body: DeserializeOwned>(body: &[u8], limits: &Limits) -> Result<Body, Failure> {
    let text = std::str::from_utf8(body).map_err(|_| Failure::new(400, "the body is not UTF-8"))?;
    let text = Some(grantwall_core::text::without_bom(text).trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
    if !text.starts_with('{') {
        return Err(Failure::new(400, "the body is not a JSON object"));
    }
    nesting::check(text, limits.nesting).map_err(|why| Failure::new(400, format!("the body is refused: {why}")))?;
    let mut json = serde_json::Deserializer::from_str(text);
    json.disable_recursion_limit();
    let body = serde_path_to_error::deserialize(&mut json).map_err(|error| Failure::unreadable(&error))?;
    json.end().map(|()| body).map_err(|error| Failure::new(400, format!("the body is not JSON: {error}")))
}

impl Route {
    /// `line` is the method and the path. One that does not start with `/api` is under the workspace's prefix.
    pub(crate) fn new<Query, Body>(
        line: &'static str,
        least: Role,
        summary: &'static str,
        answers: &'static str,
        handler: fn(&mut Gate, Asked<Query, Body>) -> Answer,
    ) -> Self
    where
        Query: DeserializeOwned + JsonSchema + 'static,
        Body: DeserializeOwned + JsonSchema + 'static,
    {
        let (method, path) = line.split_once(' ').unwrap_or_default();
        let path = if path.starts_with("/api") { path.to_owned() } else { format!("/api/workspace/firewall{path}") };
        let handler: Handler = Box::new(move |gate, Asked { id, query, body, role, is_console, limits }| {
            handler(
                gate,
                Asked { id, query: read_query(query)?, body: read_body(body, &limits)?, role, is_console, limits },
            )
        });
        Self {
            method,
            id_at: path.find(ID),
            path,
            least,
            summary,
            answers,
            query: Query::json_schema,
            body: Body::json_schema,
            handler,
        }
    }

    /// The path's `{id}`, if the path is this route's.
    pub(crate) fn fits<'a>(&self, path: &'a str) -> Option<&'a str> {
        match self.id_at {
            Some(at) => {
                let (before, after) = (&self.path[..at], &self.path[at + ID.len()..]);
                path.strip_prefix(before)?.strip_suffix(after).filter(|id| !id.is_empty() && !id.contains('/'))
            }
            None => (path == self.path).then_some(""),
        }
    }
}
