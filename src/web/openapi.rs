//! The OpenAPI document, made from the table of routes and the types that handlers take and give.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::openapi_operation::{Failure, Operation};
use super::{Access, Route};

impl Operation {
    fn describe(&self, path: &str, access: Access, schemas: &mut SchemaGenerator) -> Value {
        let content = |schema: Schema| json!({ "application/json": { "schema": schema } });
        let mut operation = json!({
            "operationId": self.id,
            "summary": self.summary,
            "parameters": self.parameters(path, schemas),
            "responses": {
                "2XX": { "description": "Success", "content": content((self.response)(schemas)) },
                "default": { "description": "Error", "content": content(schemas.subschema_for::<Failure>()) },
            },
        });
        if let Access::From(role) = access {
            operation["description"] = json!(format!("Requires the {role} role or a higher one."));
        }
        if let Some(body) = self.body {
            operation["requestBody"] = json!({ "required": true, "content": content(body(schemas)) });
        }
        operation
    }

    fn parameters(&self, path: &str, schemas: &mut SchemaGenerator) -> Vec<Value> {
        let in_path = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}')).map(|name| {
            let kind = if name == "id" { "integer" } else { "string" };
            json!({ "name": name, "in": "path", "required": true, "schema": { "type": kind } })
        });
        let mut parameters: Vec<_> = in_path.collect();
        for query in self.queries.iter().map(|query| query(schemas).to_value()) {
            for (name, schema) in query["properties"].as_object().into_iter().flatten() {
                let required = query["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
                parameters.push(json!({ "name": name, "in": "query", "required": required, "schema": schema }));
            }
        }
        parameters
    }
}

pub fn document(routes: Vec<Route>) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|all| all.definitions_path = "/components/schemas".into());
    let mut schemas = settings.into_generator();
    let mut paths = json!({});
    for route in routes {
        if let Some(operation) = route.operation {
            let method = route.method.as_str().to_lowercase();
            paths[route.path][method] = operation.describe(route.path, route.access, &mut schemas);
        }
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Rowferry", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "schemas": schemas.take_definitions(true),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::web::routes;

    #[test]
    fn every_route_of_the_api_is_in_the_document_under_an_id_of_its_own() {
        let (document, mut ids) = (document(routes()), std::collections::HashSet::new());
        for route in routes().iter().filter(|route| route.path.starts_with("/api/")) {
            let id = document["paths"][route.path][route.method.as_str().to_lowercase()]["operationId"].as_str();
            assert!(id.is_some_and(|id| ids.insert(id)), "{} {} has the id {id:?}", route.method, route.path);
        }
    }
}
