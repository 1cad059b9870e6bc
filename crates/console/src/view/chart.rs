//! An SVG bar chart with one bar per run. Coordinates are percentages, so the chart fits any width
//! without scaling its text.

use maud::{Markup, html};

use super::format::{format_duration, format_optional_duration, format_percent};
use crate::model::run::Run;

/// The width is divided into at least this many slots, which keeps bars narrow when there are few runs.
const MIN_SLOT_COUNT: usize = 25;
/// A fraction of the chart height.
const MIN_BAR_HEIGHT: f64 = 0.03;

/// Renders the value of `get_seconds` for each of `runs`, which are ordered newest first.
pub fn render_bar_chart(
    title: &str,
    runs: &[Run],
    get_seconds: impl Fn(&Run) -> Option<f64>,
) -> Markup {
    let mut values: Vec<f64> = runs.iter().filter_map(&get_seconds).collect();
    values.sort_by(f64::total_cmp);
    let max_value = values.last().copied();
    let slot_width = 1.0 / runs.len().max(MIN_SLOT_COUNT) as f64;
    html! {
        figure.chart {
            figcaption {
                h2 { (title) }
                span.muted {
                    "median " (format_optional_duration(values.get(values.len() / 2).copied()))
                    " · highest " (format_optional_duration(max_value))
                }
            }
            svg width="100%" height="96" role="img" aria-label=(title) {
                @for (index, run) in runs.iter().enumerate() {
                    @if let (Some(value), Some(max_value)) = (get_seconds(run), max_value) {
                        @let height = (value / max_value).max(MIN_BAR_HEIGHT);
                        a href={ "/runs/" (run.runid) } tabindex="-1" {
                            rect data-tone=(run.outcome) rx="2"
                                x=(format_percent(1.0 - (index as f64 + 0.8) * slot_width))
                                width=(format_percent(0.8 * slot_width))
                                y=(format_percent(1.0 - height)) height=(format_percent(height)) {
                                title { "Run " (run.runid) ": " (format_duration(value)) ", " (run.outcome) }
                            }
                        }
                    }
                }
            }
            .ends.muted { span { "older" } span { "newer" } }
        }
    }
}
