//! The HTML document that encloses every page.

use maud::{DOCTYPE, Markup, html};

/// Wraps `body` in an HTML document, which reloads every `refresh_seconds` if that is given.
pub fn render_document(title: &str, refresh_seconds: Option<u32>, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if let Some(seconds) = refresh_seconds { meta http-equiv="refresh" content=(seconds); }
                title { (title) " · pg_chime" }
                link rel="stylesheet" href="/assets/console.css";
                link rel="icon" href="/assets/icon.svg";
            }
            body { (body) }
        }
    }
}

/// Renders the logo and product name as a link to the overview.
pub fn render_brand() -> Markup {
    html! { a.brand href="/" { img src="/assets/icon.svg" alt="" width="24" height="24"; "pg_chime" } }
}

/// Renders `body` in a single card without navigation, for pages that must work without a session
/// or a database connection.
pub fn render_standalone_page(title: &str, body: Markup) -> Markup {
    render_document(
        title,
        None,
        html! { main.lone { (render_brand()) .card.stack { (body) } } },
    )
}
