//! The calendar list and the calendar editor.

use axum::Form;
use axum::extract::Query;
use axum::response::{IntoResponse, Redirect, Response};
use chrono::Datelike;
use maud::{Markup, html};
use serde::Deserialize;

use crate::components::buttons::render_csrf_input;
use crate::components::calendar_year::render_calendar_year;
use crate::components::page::{render_delete_confirmation, render_page};
use crate::context::RequestContext;
use crate::error::{AppError, Result};
use crate::forms::calendar::{CalendarForm, DayTypeForm};
use crate::model::calendar::Calendar;
use crate::service::calendar::{create_calendar, find_own_calendar, upsert_calendar};
use crate::view::fields::Field;
use crate::view::format::format_count;

/// Identifies a calendar and the year to display. These are query parameters rather than path segments,
/// because `name` can be any text, including `..`.
#[derive(Deserialize)]
pub struct CalendarQuery {
    #[serde(default)]
    name: String,
    owner: Option<String>,
    year: Option<i32>,
}

pub async fn list_calendars(context: RequestContext) -> Result<Markup> {
    render_list_page(
        &context,
        &CalendarForm {
            weekdays: "mon-fri".to_owned(),
            ..CalendarForm::default()
        },
        None,
    )
    .await
}

/// Renders the calendar list, and the create form with the values of `form`.
async fn render_list_page(
    context: &RequestContext,
    form: &CalendarForm,
    error: Option<&AppError>,
) -> Result<Markup> {
    let calendars: Vec<Calendar> = context
        .db
        .query_rows("SELECT * FROM cron.calendar ORDER BY name, username", &[])
        .await?;
    let body = html! {
        h1 { "Calendars" }
        section.card {
            @if calendars.is_empty() { p.empty { "None yet. A calendar keeps a job from running on days off." } }
            ul.rows {
                @for calendar in &calendars {
                    li {
                        .grow {
                            a.name href=(calendar.build_url("/calendar", None)) { (calendar.name) }
                            @if calendar.username != context.db_session.role {
                                small { "owned by " (calendar.username) }
                            }
                        }
                        span.muted {
                            (calendar.weekdays) " · " (format_count(calendar.holidays.len() as i64, "holiday"))
                            " · " (format_count(calendar.working_days.len() as i64, "worked weekend day"))
                        }
                    }
                }
            }
        }
        form.card.stack method="post" action="/calendars" {
            (render_csrf_input(context))
            h2 { "New calendar" }
            @if let Some(error) = error { (error) }
            (Field::new("name", "Name", &form.name).with_placeholder("office").render_input())
            (render_calendar_fields(form))
            .actions { button.primary { "Create calendar" } }
        }
    };
    Ok(render_page(context, "Calendars", body))
}

pub async fn submit_create_form(
    context: RequestContext,
    Form(form): Form<CalendarForm>,
) -> Result<Response> {
    Ok(match create_calendar(&context, &form).await {
        Ok(calendar) => Redirect::to(&calendar.build_url("/calendar", None)).into_response(),
        Err(error) => (
            error.status_code(),
            render_list_page(&context, &form, Some(&error)).await?,
        )
            .into_response(),
    })
}

pub async fn show_calendar(
    context: RequestContext,
    Query(query): Query<CalendarQuery>,
) -> Result<Markup> {
    let calendar = Calendar::find(&context.db, &query.name, query.owner.as_deref()).await?;
    render_calendar_page(
        &context,
        &calendar,
        query.year,
        &CalendarForm::from_calendar(&calendar),
        None,
    )
    .await
}

/// Renders `year` of `calendar`, by default the current year. The owner also gets the edit form with
/// the values of `form`.
async fn render_calendar_page(
    context: &RequestContext,
    calendar: &Calendar,
    year: Option<i32>,
    form: &CalendarForm,
    error: Option<&AppError>,
) -> Result<Markup> {
    let year = year.unwrap_or(context.db_session.now.year()).clamp(1, 9999);
    let is_owner = calendar.username == context.db_session.role;
    let body = html! {
        .heading {
            .title { h1 { (calendar.name) } @if !is_owner { span.tag { "owned by " (calendar.username) } } }
            .actions {
                a.button href=(calendar.build_url("/calendar", Some(year - 1))) aria-label="Previous year" { "‹" }
                b { (year) }
                a.button href=(calendar.build_url("/calendar", Some(year + 1))) aria-label="Next year" { "›" }
                @if is_owner { a.button.risky href=(calendar.build_url("/calendar/delete", None)) { "Delete" } }
            }
        }
        @if let Some(error) = error { (error) }
        (render_calendar_year(context, calendar, year, is_owner).await?)
        @if is_owner {
            form.card.stack method="post" action=(calendar.build_url("/calendar", Some(year))) {
                (render_csrf_input(context))
                h2 { "All years, as text" }
                (render_calendar_fields(form))
                .actions { button.primary { "Save calendar" } }
            }
        }
    };
    Ok(render_page(context, &calendar.name, body))
}

pub async fn submit_edit_form(
    context: RequestContext,
    Query(query): Query<CalendarQuery>,
    Form(form): Form<CalendarForm>,
) -> Result<Response> {
    let calendar = find_own_calendar(&context, &query.name, query.owner.as_deref()).await?;
    Ok(
        match upsert_calendar(&context, &form, &calendar.name).await {
            Ok(_) => Redirect::to(&calendar.build_url("/calendar", query.year)).into_response(),
            Err(error) => {
                let page =
                    render_calendar_page(&context, &calendar, query.year, &form, Some(&error))
                        .await?;
                (error.status_code(), page).into_response()
            }
        },
    )
}

/// Makes the date in `form` a holiday, a worked weekend day or an ordinary day.
pub async fn set_day_type(
    context: RequestContext,
    Query(query): Query<CalendarQuery>,
    Form(form): Form<DayTypeForm>,
) -> Result<Redirect> {
    let day = form
        .holiday
        .or(form.worked)
        .or(form.ordinary)
        .ok_or(AppError::NotFound)?;
    let mut calendar = find_own_calendar(&context, &query.name, query.owner.as_deref()).await?;
    calendar.holidays.remove(&day);
    calendar.working_days.remove(&day);
    calendar.holidays.extend(form.holiday);
    calendar.working_days.extend(form.worked);
    calendar.save(&context.db).await?;
    Ok(Redirect::to(&format!(
        "{}#month-{}",
        calendar.build_url("/calendar", Some(day.year())),
        day.month()
    )))
}

pub async fn confirm_delete_calendar(
    context: RequestContext,
    Query(query): Query<CalendarQuery>,
) -> Result<Markup> {
    let calendar = find_own_calendar(&context, &query.name, query.owner.as_deref()).await?;
    let delete_url = calendar.build_url("/calendar/delete", None);
    let cancel_url = calendar.build_url("/calendar", None);
    Ok(render_delete_confirmation(
        &context,
        &calendar.name,
        "Its dates go with it. This cannot be undone.",
        &delete_url,
        &cancel_url,
    ))
}

pub async fn delete_calendar(
    context: RequestContext,
    Query(query): Query<CalendarQuery>,
) -> Result<Redirect> {
    let calendar = find_own_calendar(&context, &query.name, query.owner.as_deref()).await?;
    context
        .db
        .execute("SELECT cron.drop_calendar($1)", &[&calendar.name])
        .await?;
    Ok(Redirect::to("/calendars"))
}

/// Renders the fields that the create form and the edit form share.
fn render_calendar_fields(form: &CalendarForm) -> Markup {
    html! {
        (Field::new("weekdays", "Days worked in an ordinary week", &form.weekdays).with_placeholder("mon-fri")
            .render_input())
        .pairs {
            (Field::new("holidays", "Holidays", &form.holidays).with_placeholder("2027-01-01, 2027-12-25")
                .render_textarea(3))
            (Field::new("working_days", "Worked weekend days", &form.working_days).render_textarea(3))
        }
    }
}
