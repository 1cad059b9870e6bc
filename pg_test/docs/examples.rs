//! Every SQL example in the documentation succeeds and prints the output shown after it.

use std::fs;

use chime_harness::{
    Server, SqlExample, get_project_path, read_sql_examples, start_server_with_workers,
};

/// Runs `examples` as one psql script in `database`, and returns a message for each failure.
fn find_example_failures(server: &Server, database: &str, examples: &[SqlExample]) -> Vec<String> {
    const END_OF_BLOCK: &str = "(end of block)\n";
    let script: String = examples
        .iter()
        .flat_map(|example| [&example.sql, "\\echo ", END_OF_BLOCK])
        .collect();
    let script_file = server.directory().join(format!("{database}.sql"));
    fs::write(&script_file, script).unwrap();
    let result = server
        .build_command("psql")
        .env("PGOPTIONS", "-c TimeZone=UTC -c statement_timeout=90s")
        .env("PGCLIENTENCODING", "UTF8")
        .args([
            "-XAt",
            "-v",
            "ON_ERROR_STOP=1",
            "--echo-queries",
            "-d",
            database,
            "-f",
        ])
        .arg(script_file)
        .output()
        .unwrap();
    let stdout = String::from_utf8_lossy(&result.stdout);
    if !result.status.success() {
        let failed_block = stdout.rsplit(END_OF_BLOCK).next().unwrap();
        return vec![format!(
            "{failed_block}{}",
            String::from_utf8_lossy(&result.stderr)
        )];
    }
    let has_expected_output = |example: &SqlExample, stdout: &str| {
        example.expected_output.as_ref().is_none_or(|output| {
            // The echo of the last statement must directly precede `output`.
            let echo = stdout.strip_suffix(output.as_str());
            echo.is_some_and(|echo| echo.ends_with(";\n"))
        })
    };
    examples
        .iter()
        .zip(stdout.split(END_OF_BLOCK))
        .filter(|(example, stdout)| !has_expected_output(example, stdout))
        .map(|(example, stdout)| {
            format!(
                "{stdout}should end in\n{}",
                example.expected_output.as_ref().unwrap()
            )
        })
        .collect()
}

#[test]
fn every_example_in_the_docs_runs_and_prints_what_is_shown() {
    let server = start_server_with_workers("");
    let list_directory = |directory| {
        fs::read_dir(get_project_path(directory))
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let pages = list_directory("docs")
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .chain(list_directory(".").filter(|path| path.ends_with("README.md")));
    let (mut example_count, mut report) = (0, String::new());
    for (index, page) in pages.enumerate() {
        let (examples, database) = (read_sql_examples(&page), format!("page_{index}"));
        example_count += examples.len();
        server.create_database(&database);
        for failure in find_example_failures(&server, &database, &examples) {
            report += &format!("\n{}:\n{failure}", page.display());
        }
        server
            .connect_as_superuser()
            .execute(&format!("DROP DATABASE {database} WITH (FORCE)"));
    }
    assert!(
        example_count > 0 && report.is_empty(),
        "{example_count} examples{report}"
    );
}
