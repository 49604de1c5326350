//! Hostler's own API: `/v1` and `/healthz`.

mod approvals;
mod catalog;
mod doctor;
mod events;
mod grants;
mod metrics;
mod runs;
mod tokens;

use axum::Json;
use schemars::JsonSchema;
use serde::Serialize;

use super::openapi::Route;

pub(super) fn routes() -> Vec<Route> {
    let health = vec![Route::get("/healthz", "getHealth", "Says that the server answers", health)];
    [
        health,
        catalog::routes(),
        doctor::routes(),
        runs::routes(),
        events::routes(),
        approvals::routes(),
        grants::routes(),
        tokens::routes(),
        metrics::routes(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

#[derive(Serialize, JsonSchema)]
struct Health {
    /// Always true. It says nothing of the runtimes.
    ok: bool,
}

async fn health() -> Json<Health> {
    Json(Health { ok: true })
}
