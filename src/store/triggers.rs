//! The triggers on the extension's tables, in `pg_trigger`. These functions run as the caller.

use crate::pg::{Oid, Result, Text, catalog, spi};

/// Returns the table of `trigger`, and whether a non-superuser may create that trigger on a table of
/// the extension. The current role is taken to be its creator.
pub fn inspect_trigger(trigger: Oid) -> Result<(Oid, bool)> {
    let (table, is_allowed): (Oid, Option<bool>) = spi::select_value(
        r"SELECT t.tgrelid, c.relname IN ('job', 'job_run_details') AND (t.tgisinternal OR (
                  t.tgtype & 2 = 0 AND NOT t.tgdeferrable AND NOT starts_with(t.tgname, 'chime_')
                  AND (f.prosecdef OR pg_has_role(f.proowner, 'USAGE'))
                  AND NOT EXISTS (
                    SELECT FROM regexp_matches(t.tgqual::text, '\{([A-Z]+)', 'g') AS node(kind)
                    WHERE node.kind[1] !~ '^(VAR|CONST|RELABELTYPE|NULLTEST|BOOLEANTEST|(CASE)?WHEN|(OP|BOOL|FUNC|DISTINCT|SCALARARRAYOP|NULLIF|ARRAY|COALESCE|COLLATE|CASE|CASETEST)(EXPR)?)$')
                  AND NOT EXISTS (
                    SELECT FROM regexp_matches(t.tgqual::text, 'funcid (\d+)', 'g') AS called(id)
                    JOIN pg_proc p ON p.oid = called.id[1]::oid
                    WHERE p.provolatile <> 'i' OR NOT (p.oid < $2 OR pg_has_role(p.proowner, 'USAGE')))))
              FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid JOIN pg_proc f ON f.oid = t.tgfoid
              WHERE t.oid = $1",
        &[&trigger, &catalog::FIRST_USER_OID],
    )?;
    Ok((table, is_allowed == Some(true)))
}

/// Enables the extension's triggers on `table` in the modes that the install script gives them.
pub fn restore_trigger_modes(table: Oid) -> Result<()> {
    let statements: Vec<Text> = spi::select_uncached(
        "SELECT format('ALTER TABLE %s ENABLE %s TRIGGER %I', tgrelid::regclass, mode, tgname)
         FROM pg_trigger,
             LATERAL (SELECT CASE tgname WHEN 'chime_follow_ids' THEN 'REPLICA' ELSE 'ALWAYS' END) m (mode)
         WHERE tgrelid = $1 AND starts_with(tgname, 'chime_') AND tgenabled::text <> left(mode, 1)",
        &[&table],
    )?;
    statements
        .iter()
        .try_for_each(|statement| spi::execute_uncached(&statement.to_string(), &[]).map(drop))
}
