//! Buttons that send a POST request, and the CSRF token that each such request needs.

use maud::{Markup, html};

use crate::context::RequestContext;
use crate::model::run::Run;

/// Renders the hidden CSRF token input. `require_session` rejects a POST without it.
pub fn render_csrf_input(context: &RequestContext) -> Markup {
    html! { input type="hidden" name="csrf" value=(context.csrf_token()); }
}

/// Renders a form with a single button that posts to `action_url`.
pub fn render_post_button(context: &RequestContext, label: &str, action_url: &str) -> Markup {
    html! { form method="post" action=(action_url) { (render_csrf_input(context)) button { (label) } } }
}

/// Renders Cancel if `run` is live, and Retry if it can be retried.
pub fn render_run_buttons(context: &RequestContext, run: &Run) -> Markup {
    html! {
        @if run.is_live() { (render_post_button(context, "Cancel", &format!("/runs/{}/cancel", run.runid))) }
        @if run.can_retry { (render_post_button(context, "Retry", &format!("/runs/{}/retry", run.runid))) }
    }
}
