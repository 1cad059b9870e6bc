//! The checks that run before a request handler, and the headers added to its response.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use cookie::Cookie;

use crate::error::{AppError, Result};
use crate::session::Session;
use crate::state::AppState;

/// Large enough for a job command of the maximum length after percent-encoding.
const MAX_FORM_BYTES: usize = 50 << 20;
const UNAVAILABLE_REFRESH_SECONDS: u32 = 5;

const SECURITY_HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // With `no-referrer`, browsers would send `Origin: null` and fail the origin check.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

/// Rejects a `request` that violates the `OriginPolicy`, and adds `SECURITY_HEADERS` to every response.
pub async fn enforce_origin_policy(
    State(state): State<Arc<AppState>>,
    request: Request,
    next: Next,
) -> Response {
    let is_safe_method = request.method().is_safe();
    let mut response = match state.origin_policy.check_request(&request) {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    // The browser reloads the page until the database is available. The response to a POST is
    // excluded, because a reload would discard the form input.
    if is_safe_method && response.status() == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().insert(
            header::REFRESH,
            HeaderValue::from(UNAVAILABLE_REFRESH_SECONDS),
        );
    }
    for (name, value) in SECURITY_HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Returns the unexpired session that a cookie in `headers` identifies.
pub fn find_session(state: &AppState, headers: &HeaderMap) -> Option<Arc<Session>> {
    headers
        .get_all(header::COOKIE)
        .iter()
        // Lossy decoding: another application on this host may have set a cookie that is not UTF-8.
        .flat_map(|header_value| {
            Cookie::split_parse(String::from_utf8_lossy(header_value.as_bytes())).flatten()
        })
        .filter(|cookie| cookie.name() == state.origin_policy.cookie_name())
        .find_map(|cookie| state.sessions.find(cookie.value()))
}

/// Rejects a `request` that has no session, and stores the session in the request's extensions.
/// Unless the method is safe, also checks the form's CSRF token, so that no handler can omit the check.
pub async fn require_session(
    State(state): State<Arc<AppState>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let session = find_session(&state, request.headers()).ok_or(AppError::NotAuthenticated)?;
    let (mut parts, mut body) = request.into_parts();
    if !parts.method.is_safe() {
        let form_bytes = to_bytes(body, MAX_FORM_BYTES)
            .await
            .map_err(|_| AppError::Forbidden("The form is too large, or was cut short."))?;
        if !form_urlencoded::parse(&form_bytes)
            .any(|(key, value)| key == "csrf" && session.csrf_token.matches(&value))
        {
            return Err(AppError::Forbidden(
                "The form is not from this login. Reload its page and send it again.",
            ));
        }
        body = Body::from(form_bytes);
    }
    parts.extensions.insert(session);
    Ok(next.run(Request::from_parts(parts, body)).await)
}
