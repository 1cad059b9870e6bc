//! The colored label for a job state or a run outcome.

use maud::{Markup, html};

/// Renders `status`, a job state or a run outcome. The style sheet selects the color by `data-tone`.
pub fn render_badge(status: &str) -> Markup {
    html! { span.badge data-tone=(status) { (status) } }
}
