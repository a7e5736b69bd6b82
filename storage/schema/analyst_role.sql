-- The read-only role. It has no password, so it cannot log in over a network until it is given one.
DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'rumorwatch_analyst') THEN
        CREATE ROLE rumorwatch_analyst LOGIN;
    END IF;
    GRANT USAGE ON SCHEMA analytics TO rumorwatch_analyst;
    GRANT SELECT ON ALL TABLES IN SCHEMA analytics TO rumorwatch_analyst;
EXCEPTION WHEN insufficient_privilege THEN
    -- A user that may not create roles can still run the pipeline. docs/sql.md has the manual steps.
    NULL;
END
$$;
