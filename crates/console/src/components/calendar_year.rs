//! One year of a work calendar as month grids, with a button for each day.

use chrono::{Datelike, NaiveDate};
use maud::{Markup, html};

use super::buttons::render_csrf_input;
use crate::context::RequestContext;
use crate::error::Result;
use crate::model::calendar::Calendar;

/// SQL expression that expands `$1`, such as `mon-fri`, to ISO weekday numbers (1 is Monday). It uses
/// `cron.next_runs` so that the extension's parser interprets the text.
const WORKING_WEEKDAYS_SQL: &str = r#"ARRAY(
    SELECT extract(isodow FROM run AT TIME ZONE 'UTC')::integer
    FROM cron.next_runs('0 0 * * ' || regexp_replace($1, '[\s\u00a0\u3000]', '', 'g'), 7, now(),
        '{"timezone": "UTC"}') run)"#;

/// The CSS class and the label of a type of day.
type DayStyle = (&'static str, &'static str);

const WORKING_DAY: DayStyle = ("work", "Working day");
const WEEKEND: DayStyle = ("rest", "Weekend");
const HOLIDAY: DayStyle = ("holiday", "Holiday");
const WORKED_WEEKEND: DayStyle = ("worked", "Worked weekend");
const LEGEND: [DayStyle; 4] = [WORKING_DAY, WEEKEND, HOLIDAY, WORKED_WEEKEND];

/// Renders `year` of `calendar`. If `is_editable`, clicking a day posts a `DayTypeForm`.
pub async fn render_calendar_year(
    context: &RequestContext,
    calendar: &Calendar,
    year: i32,
    is_editable: bool,
) -> Result<Markup> {
    let weekdays: Vec<u32> = context
        .db
        .query_value(WORKING_WEEKDAYS_SQL, &[&calendar.weekdays])
        .await?;
    let render_day_button = |day: NaiveDate| {
        let ((class, label), type_after_click) = if calendar.holidays.contains(&day) {
            (HOLIDAY, "ordinary")
        } else if calendar.working_days.contains(&day) {
            (WORKED_WEEKEND, "ordinary")
        } else if weekdays.contains(&day.weekday().number_from_monday()) {
            (WORKING_DAY, "holiday")
        } else {
            (WEEKEND, "worked")
        };
        html! {
            button.day.(class).today[day == context.db_session.now.date_naive()] name=(type_after_click) value=(day)
                title={ (day) ": " (label) } disabled[!is_editable] { (day.day()) }
        }
    };
    Ok(html! {
        form.card.stack method="post" action=(calendar.build_url("/calendar/day", None)) {
            (render_csrf_input(context))
            .heading {
                .legend { @for (class, label) in LEGEND { span { i.day.(class) {} (label) } } }
                @if is_editable { span.muted { "Click a day to change it." } }
            }
            .year {
                @for first_day in (1..=12).filter_map(|month| NaiveDate::from_ymd_opt(year, month, 1)) {
                    section id={ "month-" (first_day.month()) } {
                        h2 { (first_day.format("%B")) }
                        .month {
                            @for initial in "MTWTFSS".chars() { small { (initial) } }
                            @for _ in 0..first_day.weekday().num_days_from_monday() { span {} }
                            @for day in first_day.iter_days().take_while(|day| day.month() == first_day.month()) {
                                (render_day_button(day))
                            }
                        }
                    }
                }
            }
        }
    })
}
