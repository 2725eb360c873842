//! What the OpenAPI document says of one route.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;

/// The body of every error response.
#[derive(Serialize, JsonSchema)]
pub struct Failure {
    pub error: String,
}

type Describe = fn(&mut SchemaGenerator) -> Schema;

pub struct Operation {
    pub(super) id: &'static str,
    pub(super) summary: &'static str,
    pub(super) response: Describe,
    pub(super) body: Option<Describe>,
    pub(super) queries: Vec<Describe>,
}

impl Operation {
    /// Creates an operation whose response body is a `T`.
    pub fn new<T: JsonSchema>(id: &'static str, summary: &'static str) -> Self {
        Self { id, summary, response: SchemaGenerator::subschema_for::<T>, body: None, queries: Vec::new() }
    }

    /// Sets the type of the JSON request body.
    pub fn body<T: JsonSchema>(self) -> Self {
        Self { body: Some(SchemaGenerator::subschema_for::<T>), ..self }
    }

    /// Adds each field of `T` as a query parameter.
    pub fn query<T: JsonSchema>(mut self) -> Self {
        self.queries.push(T::json_schema);
        self
    }
}
