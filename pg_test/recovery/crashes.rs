//! Hundreds of due jobs, with faults injected at random times.

use chime_harness::{Fault, start_server_with_fixtures};

const JOBS_PER_FAULT: i64 = 50;

/// Seeds from `CHIME_SEED`, or randomly if it is unset, and prints the seed.
fn create_seeded_rng() -> fastrand::Rng {
    let seed = std::env::var("CHIME_SEED").map_or_else(
        |_| fastrand::u64(..),
        |seed| seed.parse().expect("CHIME_SEED should be an integer"),
    );
    println!("CHIME_SEED={seed}");
    fastrand::Rng::with_seed(seed)
}

/// Injects each fault `round_count` times in random order, and asserts that every run took effect
/// exactly once.
fn run_crash_test(round_count: usize) {
    let mut rng = create_seeded_rng();
    let (server, mut db) = start_server_with_fixtures("");
    db.schedule_effect_job("periodic", "200 milliseconds", r#"{"catch_up": "all"}"#);
    let mut faults = Fault::ALL.repeat(round_count);
    rng.shuffle(&mut faults);

    let mut job_count = 0;
    for fault in faults {
        // Most runs end before history shows them as `running`. Some end after that.
        let sleep_millis: Vec<u32> = (0..JOBS_PER_FAULT)
            .map(|_| *rng.choice(&[0, 0, 0, 0, 2, 10, 90]).unwrap())
            .collect();
        db.execute(&format!(
            "SELECT cron.schedule('due ' || {job_count} + n, 'AT CURRENT_TIMESTAMP',
                 format('SELECT record_effect(''due''); SELECT pg_sleep(%s)', millis / 1000.0))
             FROM unnest(ARRAY{sleep_millis:?}) WITH ORDINALITY AS sleeps (millis, n)"
        ));
        db.wait_for_effects("due", job_count + rng.i64(1..JOBS_PER_FAULT / 2));
        job_count += JOBS_PER_FAULT;
        println!(
            "{fault:?} with {} of {job_count} done",
            db.count_effects("due")
        );
        db = fault.inject(&server, db);
    }

    db.wait_until_true(&format!(
        "sum(run_count) >= {job_count} FROM cron.job_status WHERE jobname <> 'periodic'"
    ));
    assert_eq!(
        db.query_text("SELECT * FROM cron.job_run_details WHERE failure <> 'interrupted'"),
        ""
    );
    db.wait_for_result(
        "SELECT state, run_count, failure_count, missed_count, last_status, count(*)
         FROM cron.job_status WHERE jobname <> 'periodic' GROUP BY 1, 2, 3, 4, 5",
        &format!("finished|1|0|0|succeeded|{job_count}"),
    );
    db.execute("SELECT cron.pause('periodic')");
    db.wait_for_scheduler_cycle();
    db.wait_for_empty_queue();
    assert_eq!(
        db.query_text("SELECT count(*), count(DISTINCT jobid) FROM effect WHERE label = 'due'"),
        format!("{job_count}|{job_count}")
    );
    let irregular_intervals_query = "SELECT scheduled_time, step FROM (
            SELECT scheduled_time, scheduled_time - lag(scheduled_time) OVER (ORDER BY id) AS step
            FROM effect WHERE label = 'periodic') steps
        WHERE step <> '200 ms'";
    assert_eq!(db.query_text(irregular_intervals_query), "");
    let periodic_count = db.count_effects("periodic");
    assert_eq!(
        db.get_status("periodic", "run_count"),
        periodic_count.to_string()
    );
    let mismatches_query = "SELECT d, e FROM cron.job_run_details d FULL JOIN effect e USING (runid)
        WHERE coalesce(d.jobid, e.jobid) IS NOT NULL AND (d.end_time IS NOT NULL AND CASE
            WHEN e.id IS NOT NULL THEN d.status = 'succeeded' AND d.attempt = e.attempt
            ELSE (d.status, d.failure, d.return_message) = ('failed', 'interrupted', 'server restarted')
        END) IS NOT TRUE";
    assert_eq!(db.query_text(mismatches_query), "");
    assert_eq!(db.query_text("SELECT * FROM cron.run_mark"), "");
}

#[test]
fn every_job_takes_effect_once_through_crashes() {
    run_crash_test(2);
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_every_job_takes_effect_once_through_crashes() {
    run_crash_test(60);
}
