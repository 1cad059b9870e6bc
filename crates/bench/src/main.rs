//! Benchmarks pg_chime against pg_cron and pgbench. `docs/performance.md` describes the methods.
//!
//! Arguments name the sections to run; without arguments, all sections run.

mod burst;
mod idle;
mod latency;
mod operations;
mod setup;

const SECTIONS: [(&str, fn()); 8] = [
    ("burst", burst::compare_with_pg_cron),
    ("scale", burst::measure_scaling),
    ("million", burst::measure_million_jobs),
    ("punctuality", latency::measure_start_latency),
    ("submit", latency::measure_submit_latency),
    ("rest", idle::measure_idle_cpu),
    ("foreground", idle::measure_foreground_overhead),
    ("breadth", operations::measure_operations),
];

fn main() {
    let selected_sections: Vec<String> = std::env::args().skip(1).collect();
    let names = SECTIONS.map(|(name, _)| name);
    if let Some(unknown) = selected_sections
        .iter()
        .find(|name| !names.contains(&name.as_str()))
    {
        eprintln!(
            "unknown section {unknown:?}; expected one of: {}",
            names.join(" ")
        );
        std::process::exit(2);
    }
    for (name, measure) in SECTIONS {
        if selected_sections.is_empty() || selected_sections.iter().any(|selected| selected == name)
        {
            println!("\n== {name}");
            measure();
        }
    }
}
