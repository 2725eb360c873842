//! The pages. Each file has its routes, and each handler sits beside the struct that its template renders.

mod account;
mod audit_log;
mod checkpoints;
mod find;
mod job;
mod jobs;
mod launch;
mod locks;
mod overview;
mod plan;
mod plans;
mod preview;
mod restore;
mod run;
mod run_control;
mod runs;
mod sign_in;
mod suggest;
mod timeline;
mod users;
mod validation;

use super::Route;

pub fn routes() -> Vec<Route> {
    let files = [
        account::routes(),
        audit_log::routes(),
        checkpoints::routes(),
        find::routes(),
        job::routes(),
        jobs::routes(),
        launch::routes(),
        locks::routes(),
        overview::routes(),
        plan::routes(),
        plans::routes(),
        preview::routes(),
        restore::routes(),
        run::routes(),
        run_control::routes(),
        runs::routes(),
        sign_in::routes(),
        suggest::routes(),
        timeline::routes(),
        users::routes(),
        validation::routes(),
    ];
    files.into_iter().flatten().collect()
}
