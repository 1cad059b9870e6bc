-- Sample jobs and runs that cover every element of the pages.
SELECT cron.set_calendar('office', 'mon-fri',
    ARRAY(SELECT date_trunc('year', now())::date + day FROM unnest('{0,38,39,40,41,42,94,122,123,273,276,277}'::integer[]) day),
    ARRAY[date_trunc('week', date_trunc('year', now()) + interval '50 days')::date + 5]);
SELECT cron.schedule('extract-orders', '0 2 * * *', 'SELECT pg_sleep(0.02 + random() / 20)',
    '{"group": "warehouse", "retries": 2, "description": "Copies the day''s orders into staging."}');
SELECT cron.schedule('load-sales', 'after extract-orders', 'SELECT 1', '{"group": "warehouse"}');
SELECT cron.schedule('load-stock', 'after extract-orders',
    $$DO $x$BEGIN RAISE NOTICE 'read 1204 rows'; RAISE 'no price for item 4471'; END$x$ $$, '{"group": "warehouse"}');
SELECT cron.schedule('publish-report', 'after load-sales, load-stock', 'SELECT 1', '{"group": "warehouse"}');
SELECT cron.schedule('refresh-dashboards', '*/30 8-18 * * *', 'SELECT 1', '{"group": "reports"}');
SELECT cron.schedule('expire-sessions', '5 * * * *', 'SELECT 1', '{"group": "maintenance"}');
SELECT cron.schedule('vacuum-events', '30 */6 * * *', 'VACUUM', '{"group": "maintenance"}');
SELECT cron.schedule('send-mail', 'every 10 minutes', 'SELECT 1');
SELECT cron.schedule('每日对账', '0 9,18 * * *', 'SELECT 1', '{"timezone": "Asia/Shanghai"}');
SELECT cron.schedule('close-the-month', 'workday -1 at 18:30', 'SELECT 1', '{"calendar": "office"}');
SELECT cron.schedule('rebuild-search-index', 'manual', 'SELECT pg_advisory_xact_lock(1)');
SELECT cron.pause(cron.schedule('archive-invoices', '@weekly', 'SELECT 1'));
SELECT pg_advisory_lock(1);
SELECT cron.run_now('rebuild-search-index');
SELECT cron.run_now('extract-orders') FROM generate_series(1, 22);
SELECT cron.run_now('expire-sessions') FROM generate_series(1, 5);
