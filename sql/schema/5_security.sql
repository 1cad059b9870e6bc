-- Privileges, row security policies, and the triggers that notify the scheduler of changes.

GRANT SELECT ON cron.job, cron.job_run_details, cron.job_status, cron.calendar TO PUBLIC;
GRANT DELETE ON cron.job_run_details TO PUBLIC;
-- cron.job_status, cron.health and pg_dump read these with the caller's privileges.
GRANT SELECT ON cron.jobid_seq, cron.runid_seq, cron.job_state, cron.run_queue, cron.run_mark,
    cron.run_result, cron.flow_step, cron.request, cron.home TO PUBLIC;
-- Reading the tables needs these, whatever the default privileges are.
GRANT EXECUTE ON FUNCTION cron.name_is_reused(), cron.is_held(), cron.upcoming_runs(bigint, integer),
    cron.get_timezone(jsonb) TO PUBLIC;
REVOKE ALL ON FUNCTION cron.schedule_in_database(text, text, text, text, text, boolean),
    cron.alter_job(bigint, text, text, text, text, boolean) FROM PUBLIC;

ALTER TABLE cron.job ENABLE ROW LEVEL SECURITY;
ALTER TABLE cron.job_run_details ENABLE ROW LEVEL SECURITY;
ALTER TABLE cron.calendar ENABLE ROW LEVEL SECURITY;
ALTER TABLE cron.job_state ENABLE ROW LEVEL SECURITY;
ALTER TABLE cron.run_queue ENABLE ROW LEVEL SECURITY;
ALTER TABLE cron.run_mark ENABLE ROW LEVEL SECURITY;
ALTER TABLE cron.run_result ENABLE ROW LEVEL SECURITY;
ALTER TABLE cron.flow_step ENABLE ROW LEVEL SECURITY;

CREATE POLICY cron_job_policy ON cron.job USING (username = current_user);
CREATE POLICY cron_job_run_details_policy ON cron.job_run_details USING (username = current_user);
CREATE POLICY own_rows ON cron.run_queue USING (username = current_user);
CREATE POLICY own_rows ON cron.run_result USING (username = current_user);
CREATE POLICY own_and_shared_rows ON cron.calendar USING (
    (username = current_user AND NOT (SELECT cron.name_is_reused()))
    OR username IN (SELECT rolname FROM pg_roles WHERE rolsuper));
CREATE POLICY visible_jobs ON cron.job_state
    USING (EXISTS (SELECT FROM cron.job j WHERE j.jobid = job_state.jobid));

-- These hide an earlier role's rows from a role that reuses its name, until the scheduler renames them.
CREATE POLICY not_a_namesake ON cron.job AS RESTRICTIVE
    USING (NOT (SELECT cron.name_is_reused()));
CREATE POLICY not_a_namesake ON cron.job_run_details AS RESTRICTIVE
    USING (NOT (SELECT cron.name_is_reused()));
CREATE POLICY not_a_namesake ON cron.run_queue AS RESTRICTIVE
    USING (NOT (SELECT cron.name_is_reused()));
CREATE POLICY not_a_namesake ON cron.run_result AS RESTRICTIVE
    USING (NOT (SELECT cron.name_is_reused()));

CREATE FUNCTION cron.prepare_job() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'chime_prepare_job';
COMMENT ON FUNCTION cron.prepare_job() IS 'Internal: validates a job and computes its derived columns';

CREATE FUNCTION cron.report_job() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'chime_report_job';
COMMENT ON FUNCTION cron.report_job() IS 'Internal: notifies the scheduler that a job has changed';

CREATE FUNCTION cron.guard_table() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'chime_guard_table';
COMMENT ON FUNCTION cron.guard_table() IS 'Internal: rejects writes to an internal table by other roles';

CREATE FUNCTION cron.follow_ids() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'chime_follow_ids';
COMMENT ON FUNCTION cron.follow_ids() IS 'Internal: advances a sequence past replicated ids';

-- ALWAYS, because restores often set session_replication_role to replica.
CREATE TRIGGER chime_prepare BEFORE INSERT OR UPDATE ON cron.job
    FOR EACH ROW EXECUTE FUNCTION cron.prepare_job();
CREATE TRIGGER chime_report AFTER INSERT OR UPDATE OR DELETE ON cron.job
    FOR EACH ROW EXECUTE FUNCTION cron.report_job();
CREATE TRIGGER chime_report_truncate BEFORE TRUNCATE ON cron.job
    FOR EACH STATEMENT EXECUTE FUNCTION cron.report_job();
ALTER TABLE cron.job ENABLE ALWAYS TRIGGER chime_prepare, ENABLE ALWAYS TRIGGER chime_report,
    ENABLE ALWAYS TRIGGER chime_report_truncate;

-- Sequences are not replicated.
CREATE TRIGGER chime_follow_ids BEFORE INSERT ON cron.job_run_details
    FOR EACH ROW EXECUTE FUNCTION cron.follow_ids();
ALTER TABLE cron.job_run_details ENABLE REPLICA TRIGGER chime_follow_ids;
CREATE TRIGGER chime_follow_ids BEFORE INSERT ON cron.run_queue
    FOR EACH ROW EXECUTE FUNCTION cron.follow_ids();
ALTER TABLE cron.run_queue ENABLE REPLICA TRIGGER chime_follow_ids;

-- A row inserted under a future run id would receive another role's result, and cron.retry would
-- join a row with forged ids to another role's run.
CREATE TRIGGER chime_guard
    BEFORE INSERT OR UPDATE OF runid, first_runid, flow_runid, attempt, database ON cron.job_run_details
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.job_run_details ENABLE ALWAYS TRIGGER chime_guard;

-- Hosting providers grant ALL on every table, and a row written here could run as any role.
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.calendar
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.calendar ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.job_state
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.job_state ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.run_queue
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.run_queue ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.run_mark
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.run_mark ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.run_result
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.run_result ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.flow_step
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.flow_step ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.request
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.request ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.owner
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.owner ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.home
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.home ENABLE ALWAYS TRIGGER chime_guard;
