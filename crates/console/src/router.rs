//! The mapping from URLs to request handlers and static assets.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};

use crate::error::AppError;
use crate::middleware::{enforce_origin_policy, require_session};
use crate::pages::{actions, calendars, editor, job, jobs, login, overview, run};
use crate::state::AppState;

pub fn build_router(state: Arc<AppState>) -> Router {
    let authenticated_routes = Router::new()
        .route("/", get(overview::show_overview))
        .route("/jobs", get(jobs::list_jobs))
        .route(
            "/jobs/new",
            get(editor::show_create_form).post(editor::submit_create_form),
        )
        .route("/jobs/preview", post(editor::preview_schedule))
        .route("/jobs/{jobid}", get(job::show_job))
        .route(
            "/jobs/{jobid}/edit",
            get(editor::show_edit_form).post(editor::submit_edit_form),
        )
        .route(
            "/jobs/{jobid}/delete",
            get(actions::confirm_delete_job).post(actions::delete_job),
        )
        .route("/jobs/{jobid}/{action}", post(actions::apply_job_action))
        .route("/runs/{runid}", get(run::show_run))
        .route("/runs/{runid}/{action}", post(actions::apply_run_action))
        .route(
            "/calendars",
            get(calendars::list_calendars).post(calendars::submit_create_form),
        )
        .route(
            "/calendar",
            get(calendars::show_calendar).post(calendars::submit_edit_form),
        )
        .route("/calendar/day", post(calendars::set_day_type))
        .route(
            "/calendar/delete",
            get(calendars::confirm_delete_calendar).post(calendars::delete_calendar),
        )
        .route("/logout", post(login::log_out))
        // `require_session` applies its own limit, `MAX_FORM_BYTES`.
        .layer(DefaultBodyLimit::disable())
        .route_layer(from_fn_with_state(Arc::clone(&state), require_session));
    let serve_asset = |content_type: &'static str, content: &'static str| {
        get(move || async move { ([(CONTENT_TYPE, content_type)], content) })
    };
    Router::new()
        .route("/login", get(login::show_login_form).post(login::log_in))
        .route(
            "/assets/console.css",
            serve_asset("text/css", include_str!("../assets/console.css")),
        )
        .route(
            "/assets/preview.js",
            serve_asset("text/javascript", include_str!("../assets/preview.js")),
        )
        .route(
            "/assets/icon.svg",
            serve_asset("image/svg+xml", include_str!("../assets/icon.svg")),
        )
        .merge(authenticated_routes)
        .fallback(async || AppError::NotFound)
        .layer(from_fn_with_state(
            Arc::clone(&state),
            enforce_origin_policy,
        ))
        .with_state(state)
}
