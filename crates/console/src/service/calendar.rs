//! Creates and updates the logged-in role's work calendars.

use crate::context::RequestContext;
use crate::error::{AppError, Result};
use crate::forms::calendar::CalendarForm;
use crate::model::calendar::Calendar;

/// Like `Calendar::find`, but fails unless the logged-in role owns the calendar. `cron.set_calendar`
/// and `cron.drop_calendar` take no owner, so they would modify the caller's calendar of that `name`.
pub async fn find_own_calendar(
    context: &RequestContext,
    name: &str,
    owner: Option<&str>,
) -> Result<Calendar> {
    let calendar = Calendar::find(&context.db, name, owner).await?;
    if calendar.username != context.db_session.role {
        return Err(AppError::Forbidden("Only its owner can change a calendar."));
    }
    Ok(calendar)
}

/// Creates the calendar that `form` defines. Fails if the role already has a calendar of that name.
pub async fn create_calendar(context: &RequestContext, form: &CalendarForm) -> Result<Calendar> {
    let name = form.name.trim();
    match Calendar::find(&context.db, name, None).await {
        _ if name.is_empty() => Err(AppError::Unprocessable(
            "Give the calendar a name".to_owned(),
        )),
        Ok(_) => Err(AppError::Unprocessable(format!(
            "You already have a calendar named \"{name}\""
        ))),
        Err(AppError::NotFound) => upsert_calendar(context, form, name).await,
        Err(error) => Err(error),
    }
}

/// Creates or replaces the role's calendar `name` with the values of `form`.
pub async fn upsert_calendar(
    context: &RequestContext,
    form: &CalendarForm,
    name: &str,
) -> Result<Calendar> {
    let calendar = form.parse_calendar(name, &context.db_session.role)?;
    calendar.save(&context.db).await?;
    Ok(calendar)
}
