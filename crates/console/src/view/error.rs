//! Renders an `AppError` as an inline alert or as a complete response.

use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, Render, html};

use super::layout;
use crate::error::AppError;

/// Returns the title and the detail text that are displayed for `error`.
fn describe_error(error: &AppError) -> (&str, &str) {
    match error {
        AppError::NotAuthenticated => ("Your login has ended", "Log in again."),
        AppError::PasswordRequired => ("Login refused", "This role needs a password."),
        AppError::AuthenticationFailed(cause) => ("Login refused", cause),
        AppError::DatabaseUnavailable(cause) => ("The database cannot be reached", cause),
        AppError::NotFound => ("Not found", "It has been removed, or is not yours to see."),
        AppError::Forbidden(cause) => ("Request refused", cause),
        AppError::Unprocessable(text) => text.split_once('\n').unwrap_or((text, "")),
    }
}

impl Render for AppError {
    fn render(&self) -> Markup {
        let (title, detail) = describe_error(self);
        html! { .alert role="alert" { strong { (title) } p { (detail) } } }
    }
}

impl IntoResponse for AppError {
    fn into_response(self) -> Response {
        if matches!(
            self,
            Self::NotAuthenticated | Self::PasswordRequired | Self::AuthenticationFailed(_)
        ) {
            return Redirect::to("/login").into_response();
        }
        let is_database_unavailable = matches!(self, Self::DatabaseUnavailable(_));
        let body = html! {
            (self)
            @if is_database_unavailable { p.muted { "You stay logged in. Reload this page to try again." } }
            a.button href="/" { "Go to the overview" }
        };
        let page = layout::render_standalone_page(describe_error(&self).0, body);
        (self.status_code(), page).into_response()
    }
}
