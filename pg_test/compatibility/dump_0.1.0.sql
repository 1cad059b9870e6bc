-- pg_dump --data-only of a database that version 0.1.0 wrote. It has a join that waits for a held
-- step, a held retry and a delayed run. Never regenerate it with a later version.
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET row_security = off;
COPY cron.calendar (name, username, weekdays, holidays, working_days) FROM stdin;
office	ann	mon-sat	{2127-12-25}	{}
\.
COPY cron.flow_step (flow_runid, jobid, parent, succeeded, ended_at) FROM stdin;
1	4	left	t	2027-01-08 12:20:11.314873+00
\.
COPY cron.home (id, system_id, server_start, epoch, suspended_at, resumed_at, database_oid, database_name, timing_settings) FROM stdin;
625fef52-f74b-4169-aea6-bb4b4b4290b3	7728410582584053382	2027-01-08 12:20:11.138799+00	2027-01-08 12:20:11.135395+00	\N	\N	5	postgres	timezone=GMT match_dom_and_dow=false
\.
COPY cron.job (jobid, schedule, command, nodename, nodeport, database, username, active, jobname, options, paused_reason, scheduled_at, armed_at, times, listens, elsewhere) FROM stdin;
1	0 9 1 1 *		localhost	5432	postgres	ann	t	root	{"calendar": "office", "start_at": "2127-01-01 Asia/Tokyo"}	\N	2027-01-08 12:20:11.293636+00	2027-01-08 12:20:11.293636+00	{"2127-01-01 Asia/Tokyo": {"instant": 4954402800000000}}	{"calendar office"}	f
2	after root	SELECT record_effect('left')	localhost	5432	postgres	ann	t	left	{}	\N	2027-01-08 12:20:11.296154+00	2027-01-08 12:20:11.296154+00	\N	{"after root",after}	f
4	after left, right	SELECT record_effect('join')	localhost	5432	postgres	ann	t	join	{"catch_up": "all"}	\N	2027-01-08 12:20:11.29748+00	2027-01-08 12:20:11.29748+00	\N	{"after left","after right",after}	f
3	after root	SELECT record_effect('right')	localhost	5432	postgres	ann	f	right	{}	\N	2027-01-08 12:20:11.296909+00	2027-01-08 12:20:11.296909+00	\N	{"after root",after}	f
5	manual	SELECT record_effect('retried'), 1 / (attempt - 1) FROM cron.current_run()	localhost	5432	postgres	ann	f	retried	{"retries": 1, "retry_delay": "2 s"}	\N	2027-01-08 12:20:11.298092+00	2027-01-08 12:20:11.298092+00	\N	\N	f
\.
COPY cron.job_run_details (jobid, runid, job_pid, database, username, command, status, return_message, start_time, end_time, queued_at, scheduled_time, attempt, first_runid, flow_runid, failure, sqlstate, notices, payload, options) FROM stdin;
1	1	24222	postgres	ann		succeeded		2027-01-08 12:20:11.306762+00	2027-01-08 12:20:11.306885+00	2027-01-08 12:20:11.29897+00	2027-01-08 12:20:11.298936+00	1	1	1	\N	\N	\N	\N	\N
5	2	24222	postgres	ann	SELECT record_effect('retried'), 1 / (attempt - 1) FROM cron.current_run()	failed	ERROR:  division by zero	2027-01-08 12:20:11.306976+00	2027-01-08 12:20:11.308106+00	2027-01-08 12:20:11.300256+00	2027-01-08 12:20:11.300254+00	1	2	2	error	22012	\N	\N	{"retries": 1, "retry_delay": "2 s"}
5	3	\N	postgres	ann	SELECT record_effect('retried'), 1 / (attempt - 1) FROM cron.current_run()	starting	\N	\N	\N	2027-01-08 12:20:11.30956+00	2027-01-08 12:20:11.300254+00	2	2	2	\N	\N	\N	\N	\N
3	5	\N	postgres	ann	SELECT record_effect('right')	starting	\N	\N	\N	2027-01-08 12:20:11.311857+00	2027-01-08 12:20:11.298936+00	1	5	1	\N	\N	\N	\N	\N
2	4	24222	postgres	ann	SELECT record_effect('left')	succeeded	1 row	2027-01-08 12:20:11.31327+00	2027-01-08 12:20:11.314873+00	2027-01-08 12:20:11.311857+00	2027-01-08 12:20:11.298936+00	1	4	1	\N	\N	\N	\N	\N
\N	6	\N	postgres	ann	SELECT record_effect('delayed')	starting	\N	\N	\N	2027-01-08 12:20:11.802543+00	2127-06-01 00:00:00+00	1	6	6	\N	\N	\N	\N	\N
\.
COPY cron.job_state (jobid, wake_at, next_run, last_occurrence, scheduled_at, armed_at, scheduled_runs, run_count, failure_count, consecutive_failures, missed_count, last_start, last_end, priority, finished, last_status, last_message, pause_reason) FROM stdin;
4	\N	\N	\N	2027-01-08 12:20:11.29748+00	2027-01-08 12:20:11.29748+00	0	0	0	0	0	\N	\N	0	f	\N	\N	\N
1	2127-01-01 08:59:59.98+00	2127-01-01 09:00:00+00	\N	2027-01-08 12:20:11.293636+00	2027-01-08 12:20:11.293636+00	0	1	0	0	0	2027-01-08 12:20:11.306762+00	2027-01-08 12:20:11.306885+00	0	f	succeeded		\N
3	\N	\N	\N	2027-01-08 12:20:11.296909+00	2027-01-08 12:20:11.296909+00	0	0	0	0	0	\N	\N	0	f	\N	\N	\N
2	\N	\N	\N	2027-01-08 12:20:11.296154+00	2027-01-08 12:20:11.296154+00	0	1	0	0	0	2027-01-08 12:20:11.31327+00	2027-01-08 12:20:11.314873+00	0	f	succeeded	1 row	\N
5	\N	\N	\N	2027-01-08 12:20:11.298092+00	2027-01-08 12:20:11.298092+00	0	0	0	0	0	2027-01-08 12:20:11.306976+00	2027-01-08 12:20:11.308106+00	0	f	failed	ERROR:  division by zero	\N
\.
COPY cron.request (target, made_at, id, kind, spared_runid) FROM stdin;
\.
COPY cron.run_mark (runid, complete, job_pid, start_time, end_time, return_message, notices) FROM stdin;
\.
COPY cron.run_queue (runid, jobid, first_runid, flow_runid, rank, queued_at, scheduled_time, due_at, started_at, job_pid, attempt, retries_used, crashes, turn, ready, canceled, cause, username, database, command, options, payload) FROM stdin;
5	3	5	1	0	2027-01-08 12:20:11.311857+00	2027-01-08 12:20:11.298936+00	2027-01-08 12:20:11.311519+00	\N	\N	1	0	0	3	f	f	signal	ann	postgres	SELECT record_effect('right')	{}	\N
6	\N	6	6	0	2027-01-08 12:20:11.802543+00	2127-06-01 00:00:00+00	2127-06-01 00:00:00+00	\N	\N	1	0	0	0	f	f	caller	ann	postgres	SELECT record_effect('delayed')	{"start_at": "2127-06-01"}	\N
3	5	2	2	0	2027-01-08 12:20:11.30956+00	2027-01-08 12:20:11.300254+00	2027-01-08 12:20:13.308106+00	\N	\N	2	1	0	3	f	f	caller	ann	postgres	SELECT record_effect('retried'), 1 / (attempt - 1) FROM cron.current_run()	{"retries": 1, "retry_delay": "2 s"}	\N
\.
COPY cron.run_result (runid, first_runid, expires_at, attempt, username, sqlstate, return_message) FROM stdin;
\.
SELECT pg_catalog.setval('cron.jobid_seq', 5, true);
SELECT pg_catalog.setval('cron.runid_seq', 6, true);
