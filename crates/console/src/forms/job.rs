//! The fields of the job editor's form.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::{AppError, Result};
use crate::model::job::{Job, to_unquoted_string};

/// The options that have a form field of the same name. All other options are edited as one JSON
/// object in the field `others`.
const OPTION_FIELDS: [&str; 10] = [
    "timezone",
    "calendar",
    "on_holiday",
    "retries",
    "retry_delay",
    "timeout",
    "overlap",
    "group",
    "description",
    "settings",
];

/// Unvalidated field values by field name.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct JobForm(HashMap<String, String>);

/// Converts CR LF and CR in `text` to LF. Browsers submit every line break as CR LF.
pub fn normalize_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Parses `json` as an object. `field_label` names the field in the error message.
fn parse_json_object(field_label: &str, json: &str) -> Result<Map<String, Value>> {
    serde_json::from_str(json).map_err(|error| {
        AppError::Unprocessable(format!("{field_label} must be a JSON object\n{error}"))
    })
}

impl JobForm {
    pub fn from_job(job: &Job) -> Self {
        let mut other_options = job.options.clone();
        let mut fields: HashMap<String, String> = OPTION_FIELDS
            .iter()
            .filter_map(|&key| {
                let text = match other_options.remove(key)? {
                    object @ Value::Object(_) => format!("{object:#}"),
                    scalar => to_unquoted_string(&scalar),
                };
                Some((key.to_owned(), text))
            })
            .collect();
        if !other_options.is_empty() {
            fields.insert(
                "others".to_owned(),
                format!("{:#}", Value::Object(other_options)),
            );
        }
        fields.insert("schedule".to_owned(), job.schedule.clone());
        fields.insert("command".to_owned(), job.command.clone());
        Self(fields)
    }

    /// Returns the value of the field `name`, or an empty string if the form has no such field.
    pub fn get_field(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// Returns the field `schedule`, with an `after` clause appended if `follows` names a parent job.
    pub fn build_schedule(&self) -> String {
        let schedule = self.get_field("schedule");
        let parent_name = self.get_field("follows").trim();
        if parent_name.is_empty() {
            return schedule.to_owned();
        }
        let after_clause = format!(
            "after \"{}\" {}",
            parent_name.replace('"', "\"\""),
            self.get_field("awaited")
        );
        match schedule.trim() {
            "" => after_clause.trim_end().to_owned(),
            schedule => format!("{schedule} | {}", after_clause.trim_end()),
        }
    }

    /// Merges the non-empty `OPTION_FIELDS` into the JSON object in `others`. Fails if an option is
    /// in both. The extension validates the values.
    pub fn parse_options(&self) -> Result<Map<String, Value>> {
        let mut options = match self.get_field("others").trim() {
            "" => Map::new(),
            json => parse_json_object("Other options", json)?,
        };
        for key in OPTION_FIELDS {
            let text = normalize_newlines(self.get_field(key).trim());
            let value = match text.parse::<i64>() {
                _ if text.is_empty() => continue,
                _ if key == "settings" => parse_json_object("Settings", &text)?.into(),
                Ok(number) if key == "retries" => number.into(),
                _ => text.into(),
            };
            if options.insert(key.to_owned(), value).is_some() {
                return Err(AppError::Unprocessable(format!(
                    "\"{key}\" is given twice\nRemove it from the other options."
                )));
            }
        }
        Ok(options)
    }

    /// Returns the field `command` with normalized newlines. Fails if the field is blank.
    pub fn parse_command(&self) -> Result<String> {
        let command = self.get_field("command");
        if command.trim().is_empty() {
            return Err(AppError::Unprocessable("Give the job a command".to_owned()));
        }
        Ok(normalize_newlines(command))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Returns the options that a form with `fields` defines, or the first line of the error message.
    fn parse_fields(fields: &[(&str, &str)]) -> Result<Value, String> {
        let fields = fields
            .iter()
            .map(|&(name, value)| (name.to_owned(), value.to_owned()));
        match JobForm(fields.collect()).parse_options() {
            Ok(options) => Ok(Value::Object(options)),
            Err(AppError::Unprocessable(message)) => Err(message.lines().take(1).collect()),
            Err(error) => panic!("expected status 422, got {}", error.status_code()),
        }
    }

    #[test]
    fn settings_round_trip_through_the_form() {
        let options = json!({
            "priority": 5,
            "settings": {
                "work_mem": "1GB",
                "search_path": "\"Tenant 7\", public",
                "app.note": " a\r\nb ",
                "app.empty": "",
                "random_page_cost": 1.1,
                "jit": false,
            },
        });
        let job: Job = serde_json::from_value(json!({
            "jobid": 1, "label": "report", "schedule": "manual", "command": "SELECT 1",
            "database": "app", "username": "alice", "active": true, "options": options,
        }))
        .unwrap();
        let form = JobForm::from_job(&job);
        // Browsers submit line breaks as CR LF.
        let settings = form.get_field("settings").replace('\n', "\r\n");
        let fields = [
            ("settings", settings.as_str()),
            ("others", form.get_field("others")),
        ];
        assert_eq!(parse_fields(&fields), Ok(options));
    }

    #[test]
    fn blank_settings_field_omits_the_option() {
        assert_eq!(parse_fields(&[("settings", " \r\n")]), Ok(json!({})));
    }

    #[test]
    fn settings_must_be_a_json_object() {
        for text in ["work_mem = 1GB", "{", "[]", "5", "\"1GB\""] {
            let expected = Err("Settings must be a JSON object".to_owned());
            assert_eq!(parse_fields(&[("settings", text)]), expected, "{text}");
        }
    }

    #[test]
    fn settings_in_both_fields_are_rejected() {
        let fields = [("settings", "{}"), ("others", r#"{"settings": {}}"#)];
        assert_eq!(
            parse_fields(&fields),
            Err("\"settings\" is given twice".to_owned())
        );
    }
}
