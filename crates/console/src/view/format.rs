//! Human-readable formatting of durations, timestamps and numbers.

use maud::{Markup, html};

use crate::model::Timestamp;

/// Displayed in place of a missing value.
const MISSING_VALUE: &str = "–";

/// Formats `seconds` in a unit that fits its magnitude, from milliseconds to days.
pub fn format_duration(seconds: f64) -> String {
    match seconds {
        ..0.00995 => format!("{:.1} ms", seconds * 1000.0),
        ..0.9995 => format!("{:.0} ms", seconds * 1000.0),
        ..9.95 => format!("{seconds:.1} s"),
        ..90.0 => format!("{seconds:.0} s"),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}

pub fn format_optional_duration(seconds: Option<f64>) -> String {
    seconds.map_or_else(|| MISSING_VALUE.to_owned(), format_duration)
}

pub fn render_absolute_time(time: Option<Timestamp>) -> Markup {
    let Some(time) = time else {
        return html! { (MISSING_VALUE) };
    };
    html! { time title=(time) { (time.naive_local().format("%Y-%m-%d %H:%M:%S")) } }
}

/// Renders `time` relative to `now`, such as "5 min ago" or "in 2 h".
pub fn render_relative_time(time: Option<Timestamp>, now: Timestamp) -> Markup {
    let Some(time) = time else {
        return html! { (MISSING_VALUE) };
    };
    let offset_seconds = (time - now).as_seconds_f64();
    let text = match offset_seconds {
        ..-1.0 => format!("{} ago", format_duration(-offset_seconds)),
        ..1.0 => "now".to_owned(),
        _ => format!("in {}", format_duration(offset_seconds)),
    };
    html! { time title=(time) { (text) } }
}

/// Formats `count` followed by `noun`, which gets a plural "s" unless `count` is 1.
pub fn format_count(count: i64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Formats `fraction`, where 1.0 is 100%, as an SVG percentage.
pub fn format_percent(fraction: f64) -> String {
    format!("{:.2}%", fraction * 100.0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn format_duration_selects_unit_by_magnitude() {
        let formatted =
            [0.0012, 0.25, 0.9999, 45.0, 600.0, 7200.0, 259_200.0].map(super::format_duration);
        assert_eq!(
            formatted,
            [
                "1.2 ms", "250 ms", "1.0 s", "45 s", "10 min", "2 h", "3 days"
            ]
        );
    }
}
