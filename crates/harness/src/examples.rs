//! Extracts the SQL examples from a Markdown page.

use std::fs;
use std::path::Path;

/// An `sql` code block.
pub struct SqlExample {
    /// The text of the nearest `##` heading above the block.
    pub heading: String,
    pub sql: String,
    /// The `text` block that directly follows the `sql` block, if there is one.
    pub expected_output: Option<String>,
}

/// Returns the examples of the Markdown file `page`, in document order.
pub fn read_sql_examples(page: &Path) -> Vec<SqlExample> {
    let text = fs::read_to_string(page).unwrap();
    let mut lines = text.lines();
    let mut examples: Vec<SqlExample> = Vec::new();
    let (mut heading, mut follows_sql) = ("", false);
    while let Some(line) = lines.next() {
        let Some(language) = line.trim_start().strip_prefix("```") else {
            heading = line.strip_prefix("## ").unwrap_or(heading);
            follows_sql &= line.is_empty();
            continue;
        };
        let body = lines.by_ref().take_while(|line| line.trim() != "```");
        let body: String = body.flat_map(|line| [line, "\n"]).collect();
        match language {
            "sql" => examples.push(SqlExample {
                heading: heading.to_owned(),
                sql: body,
                expected_output: None,
            }),
            "text" if follows_sql => examples.last_mut().unwrap().expected_output = Some(body),
            _ => {}
        }
        follows_sql = language == "sql";
    }
    examples
}
