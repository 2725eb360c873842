//! The JSON API. Each route's `Operation` puts it into the OpenAPI document.

mod history;
mod jobs;
mod listing;
mod locks;
mod plans;
mod roots;
mod runs;
mod site;
mod validations;

use super::Route;

pub fn routes() -> Vec<Route> {
    [
        history::routes(),
        jobs::routes(),
        locks::routes(),
        plans::routes(),
        roots::routes(),
        runs::routes(),
        site::routes(),
        validations::routes(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
