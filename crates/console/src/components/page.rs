//! Complete pages for a logged-in role: the navigation bar, the content and the footer.

use maud::{Markup, html};

use super::buttons::{render_csrf_input, render_post_button};
use crate::context::RequestContext;
use crate::view::layout;

/// The label and path of each navigation link, and the path prefixes for which it is highlighted.
const NAVIGATION_LINKS: [(&str, &str, &[&str]); 3] = [
    ("Overview", "/", &[]),
    ("Jobs", "/jobs", &["/jobs", "/runs"]),
    ("Calendars", "/calendars", &["/calendar"]),
];

/// Renders a document with `content` between the navigation bar and the footer.
pub fn render_page(context: &RequestContext, title: &str, content: Markup) -> Markup {
    let body = html! {
        header.bar { .inside {
            (layout::render_brand())
            nav {
                @for (label, path, prefixes) in NAVIGATION_LINKS {
                    @let is_current = context.path() == path
                        || prefixes.iter().any(|prefix| context.path().starts_with(prefix));
                    a href=(path) aria-current=[is_current.then_some("page")] { (label) }
                }
            }
            span.who { b { (context.db_session.role) } " in " (context.db_session.database) }
            (render_post_button(context, "Log out", "/logout"))
        } }
        main { (content) }
        footer { "Times on this page are in " (context.db_session.timezone) "." }
    };
    layout::render_document(title, context.refresh_seconds(), body)
}

/// Renders a page that asks whether to delete `name`. Confirming posts to `delete_url`, and declining
/// links to `cancel_url`.
pub fn render_delete_confirmation(
    context: &RequestContext,
    name: &str,
    warning: &str,
    delete_url: &str,
    cancel_url: &str,
) -> Markup {
    let content = html! {
        form.card.stack.narrow method="post" action=(delete_url) {
            (render_csrf_input(context))
            h1 { "Delete " (name) "?" }
            p { (warning) }
            .actions { button.danger { "Delete" } a.button href=(cancel_url) { "Keep it" } }
        }
    };
    render_page(context, "Delete", content)
}
