//! Login and logout.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use maud::{Markup, html};
use serde::Deserialize;

use crate::database::Credentials;
use crate::error::{AppError, Result};
use crate::middleware::find_session;
use crate::session::Session;
use crate::state::AppState;
use crate::view::fields::Field;
use crate::view::layout;

/// The fields of the login form. The link printed at startup passes `token` in the query string.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LoginForm {
    role: String,
    password: String,
    token: String,
}

pub async fn show_login_form(
    State(state): State<Arc<AppState>>,
    Query(query): Query<LoginForm>,
) -> Markup {
    render_login_page(&state, state.database.default_role(), &query.token, None)
}

fn render_login_page(
    state: &AppState,
    role: &str,
    token: &str,
    error: Option<&AppError>,
) -> Markup {
    let body = html! {
        h1 { "Log in to " (state.database.name()) }
        @if let Some(error) = error { (error) }
        form.stack method="post" action="/login" {
            input type="hidden" name="token" value=(token);
            (Field::new("role", "PostgreSQL role", role).render_input())
            label.field {
                span { "Password" }
                input type="password" name="password" autocomplete="current-password";
                @if state.login_token.matches(token) { small { "Leave it empty if the role needs none." } }
            }
            button.primary { "Log in" }
        }
    };
    layout::render_standalone_page("Log in", body)
}

/// Authenticates `form` and starts a session, replacing the session that the request already has.
pub async fn log_in(
    State(state): State<Arc<AppState>>,
    headers: HeaderMap,
    Form(form): Form<LoginForm>,
) -> Response {
    match authenticate(&state, &form).await {
        Ok(credentials) => {
            if let Some(previous_session) = find_session(&state, &headers) {
                state.sessions.remove(&previous_session);
            }
            let session = state.sessions.create(credentials);
            let cookie = state
                .origin_policy
                .build_session_cookie(session.id.expose());
            ([(SET_COOKIE, cookie.to_string())], Redirect::to("/")).into_response()
        }
        Err(error) => {
            let page = render_login_page(&state, &form.role, &form.token, Some(&error));
            (error.status_code(), page).into_response()
        }
    }
}

/// Verifies the credentials in `form` and the role's access to the extension.
///
/// The first connection attempt omits the password. Under `trust` or `peer` authentication the server
/// would accept any password, so a role that connects without one must present the login token.
async fn authenticate(state: &AppState, form: &LoginForm) -> Result<Credentials> {
    let mut credentials = Credentials {
        role: form.role.trim().to_owned(),
        password: None,
    };
    if credentials.role.is_empty() || credentials.role.contains('\0') {
        return Err(AppError::AuthenticationFailed(
            "Give the name of a role.".to_owned(),
        ));
    }
    let connection = match state.database.connect(&credentials).await {
        Ok(connection) if state.login_token.matches(form.token.trim()) => connection,
        Ok(_) => {
            return Err(AppError::AuthenticationFailed(
                "The server lets this role in without a password, so the console needs its token. \
                 Open the link that chime-console printed when it started."
                    .to_owned(),
            ));
        }
        Err(AppError::PasswordRequired) if !form.password.is_empty() => {
            credentials.password = Some(form.password.clone());
            state.database.connect(&credentials).await?
        }
        Err(error) => return Err(error),
    };
    let has_usage_sql = "(SELECT has_schema_privilege('cron', 'USAGE') FROM pg_extension WHERE extname = 'pg_chime')";
    let reason = match connection.query_value(has_usage_sql, &[]).await? {
        Some(true) => return Ok(credentials),
        Some(false) => "This role may not use jobs. It needs USAGE on the schema cron.",
        None => "This database lacks the extension. Run CREATE EXTENSION pg_chime in it.",
    };
    Err(AppError::AuthenticationFailed(reason.to_owned()))
}

pub async fn log_out(
    State(state): State<Arc<AppState>>,
    Extension(session): Extension<Arc<Session>>,
) -> Response {
    state.sessions.remove(&session);
    let mut cookie = state.origin_policy.build_session_cookie("");
    cookie.make_removal();
    ([(SET_COOKIE, cookie.to_string())], Redirect::to("/login")).into_response()
}
