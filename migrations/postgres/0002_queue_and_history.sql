-- The table of files becomes three tables, and a view that has its name.

-- Where each version of a file stands in each lane. Its state is 'unfinished' while it has a row in the queue, and
-- that row then has its state, its error and its times.
ALTER TABLE _landfall_files RENAME TO _landfall_versions;

-- The versions that are waiting, queued or loading.
CREATE TABLE _landfall_queue (
    seq              BIGINT PRIMARY KEY,
    source           TEXT NOT NULL,
    sink             TEXT NOT NULL,
    size             BIGINT NOT NULL,
    modified_seconds BIGINT NOT NULL,
    modified_nanos   BIGINT NOT NULL,
    state            TEXT NOT NULL,
    seen_at          BIGINT NOT NULL,
    updated_at       BIGINT NOT NULL,
    -- The load that holds it, whose lease is in _landfall_loads.
    load_id          TEXT,
    first_claimed_at BIGINT,
    -- 1 while it waits for a marker or a control file.
    held             BIGINT NOT NULL DEFAULT 0,
    ready_at         BIGINT NOT NULL DEFAULT 0,
    retries          BIGINT NOT NULL DEFAULT 0,
    deaths           BIGINT NOT NULL DEFAULT 0,
    -- How many of those deaths came while its load was the only one in the process.
    lone_deaths      BIGINT NOT NULL DEFAULT 0,
    -- 1 if it must not share a load.
    alone            BIGINT NOT NULL DEFAULT 0,
    error            TEXT,
    name_rank        BIGINT
);
INSERT INTO _landfall_queue
SELECT seq, source, sink, size, modified_seconds, modified_nanos, state, seen_at, updated_at, load_id, first_claimed_at,
       held, ready_at, retries, deaths, 0, alone, error, NULL
FROM _landfall_versions WHERE state IN ('waiting', 'queued', 'loading');
CREATE INDEX _landfall_queue_in_order ON _landfall_queue
    (source, sink, alone, name_rank, modified_seconds, modified_nanos, seq)
    WHERE state IN ('waiting', 'queued');
CREATE INDEX _landfall_queue_by_load ON _landfall_queue (load_id) WHERE load_id IS NOT NULL;
CREATE INDEX _landfall_queue_held ON _landfall_queue (source, sink, seq) WHERE held = 1;
-- Its condition always holds. It keeps the planner from taking this index for statements that a narrower one serves.
CREATE INDEX _landfall_queue_by_state ON _landfall_queue (state, source, sink, updated_at, seq, seen_at)
    WHERE seen_at >= 0;

-- 1 while the load is the only one in its process.
ALTER TABLE _landfall_loads ADD COLUMN lone BIGINT NOT NULL DEFAULT 0;

-- What became of each version: one entry for each time that it finished. Entries are never changed.
CREATE TABLE _landfall_history (
    entry       BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source      TEXT NOT NULL,
    sink        TEXT NOT NULL,
    path        TEXT NOT NULL,
    file_id     BIGINT NOT NULL,
    state       TEXT NOT NULL,
    receipt     BIGINT,
    loaded      BIGINT NOT NULL,
    rejected    BIGINT NOT NULL,
    error       TEXT,
    recorded_at BIGINT NOT NULL
);
INSERT INTO _landfall_history (source, sink, path, file_id, state, receipt, loaded, rejected, error, recorded_at)
SELECT source, sink, path, file_id, state, receipt, loaded, rejected, error, updated_at
FROM _landfall_versions WHERE state NOT IN ('waiting', 'queued', 'loading') ORDER BY updated_at, seq;

DROP INDEX _landfall_files_queue;
DROP INDEX _landfall_files_by_load;
DROP INDEX _landfall_files_held;
UPDATE _landfall_versions SET state = 'unfinished' WHERE seq IN (SELECT seq FROM _landfall_queue);
ALTER TABLE _landfall_versions DROP COLUMN load_id;
ALTER TABLE _landfall_versions DROP COLUMN held;
ALTER TABLE _landfall_versions DROP COLUMN ready_at;
ALTER TABLE _landfall_versions DROP COLUMN retries;
ALTER TABLE _landfall_versions DROP COLUMN deaths;
ALTER TABLE _landfall_versions DROP COLUMN alone;

-- A hash of the path whose history a version shares, if that is not its own.
ALTER TABLE _landfall_versions ADD COLUMN origin_hash BIGINT;
CREATE INDEX _landfall_files_by_origin ON _landfall_versions (origin_hash) WHERE origin_hash IS NOT NULL;

-- These two serve the watermark. A path can be longer than an index entry, and the last condition always holds.
CREATE INDEX _landfall_files_others_by_time ON _landfall_versions (source, sink, modified_seconds)
    WHERE state <> 'loaded' AND state <> 'unfinished';
CREATE INDEX _landfall_files_by_path ON _landfall_versions (source, sink, substr(path, 1, 400)) WHERE size >= 0;

CREATE INDEX _landfall_files_postponed ON _landfall_versions (source, tidied) WHERE tidy_error IS NOT NULL;
-- The versions that never landed, and whose files have left their place.
CREATE INDEX _landfall_files_gone ON _landfall_versions (source, updated_at)
    WHERE content_json IS NULL AND (latest = 0 OR tidied = 2);

-- The rows of a lane add up to the sums of its finished versions. Triggers only append, so that no transaction waits for
-- another here.
CREATE TABLE _landfall_totals (
    entry    BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source   TEXT NOT NULL,
    sink     TEXT NOT NULL,
    state    TEXT NOT NULL,
    files    BIGINT NOT NULL,
    loaded   BIGINT NOT NULL,
    rejected BIGINT NOT NULL,
    skipped  BIGINT NOT NULL
);
INSERT INTO _landfall_totals (source, sink, state, files, loaded, rejected, skipped)
SELECT source, sink, state, COUNT(*), SUM(loaded), SUM(rejected), SUM(skipped)
FROM _landfall_versions WHERE state <> 'unfinished' GROUP BY source, sink, state;
CREATE OR REPLACE FUNCTION _landfall_count() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    factor BIGINT := TG_ARGV[0];
BEGIN
    INSERT INTO _landfall_totals (source, sink, state, files, loaded, rejected, skipped)
    SELECT source, sink, state, factor * COUNT(*), factor * SUM(loaded), factor * SUM(rejected), factor * SUM(skipped)
    FROM changed WHERE state <> 'unfinished' GROUP BY source, sink, state;
    RETURN NULL;
END $$;
CREATE TRIGGER _landfall_count_inserted AFTER INSERT ON _landfall_versions REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION _landfall_count('1');
CREATE TRIGGER _landfall_count_updated_from AFTER UPDATE ON _landfall_versions REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION _landfall_count('-1');
CREATE TRIGGER _landfall_count_updated_to AFTER UPDATE ON _landfall_versions REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION _landfall_count('1');
CREATE TRIGGER _landfall_count_deleted AFTER DELETE ON _landfall_versions REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION _landfall_count('-1');

-- A followed file has a version for each time that it grew. These indexes find its last one without the others.
CREATE INDEX _landfall_files_current ON _landfall_versions (path_hash, latest, state)
    WHERE latest = 1 OR state = 'unfinished';
DROP INDEX _landfall_files_by_content;
CREATE INDEX _landfall_files_by_content ON _landfall_versions (content_key, continued) WHERE content_key IS NOT NULL;

-- The date or the counter in a version's name, if its source ranks files by that.
ALTER TABLE _landfall_versions ADD COLUMN name_rank BIGINT;
CREATE INDEX _landfall_files_by_name_rank ON _landfall_versions (source, sink, name_rank) WHERE name_rank IS NOT NULL;

-- How many rows the source's merges have inserted into the table, by the receipts.
ALTER TABLE _landfall_routes ADD COLUMN keys_added BIGINT NOT NULL DEFAULT 0;

-- Fingerprints of the rows that each version has landed in a sink, by the receipts.
CREATE TABLE _landfall_samples (
    file_id   BIGINT NOT NULL,
    sink      TEXT NOT NULL,
    receipt   BIGINT NOT NULL,
    -- A hash of its lane and its first record.
    first_key BIGINT NOT NULL,
    sample    TEXT NOT NULL,
    PRIMARY KEY (file_id, sink)
);
CREATE INDEX _landfall_samples_by_first_record ON _landfall_samples (first_key, receipt);

-- Whether the receipt that first named the table is of a format that keeps layouts.
ALTER TABLE _landfall_routes ADD COLUMN keeps_layouts BIGINT NOT NULL DEFAULT 0;

-- How each kind of a source's files has been read, by the receipts.
CREATE TABLE _landfall_layouts (
    sink        TEXT NOT NULL,
    source      TEXT NOT NULL,
    -- A hash of its format and its signature.
    kind_hash   BIGINT NOT NULL,
    receipt     BIGINT NOT NULL,
    layout_json TEXT NOT NULL,
    PRIMARY KEY (sink, source, kind_hash)
);

-- The recent files that a source has sent to each table, by the receipts. Its snapshots have a row of their own.
CREATE TABLE _landfall_feeds (
    sink         TEXT NOT NULL,
    source       TEXT NOT NULL,
    table_name   TEXT NOT NULL,
    is_snapshot  BIGINT NOT NULL,
    files_json   TEXT NOT NULL,
    columns_json TEXT NOT NULL,
    PRIMARY KEY (sink, source, table_name, is_snapshot)
);

-- The lines of each landed version that are neither rows nor rejects, by the receipts.
CREATE TABLE _landfall_left_out (
    file_id    BIGINT NOT NULL,
    sink       TEXT NOT NULL,
    lines_json TEXT NOT NULL,
    PRIMARY KEY (file_id, sink)
);

-- The hooks of `on_load`, each in each lane of its source.
CREATE TABLE _landfall_hooks (
    source      TEXT NOT NULL,
    sink        TEXT NOT NULL,
    kind        TEXT NOT NULL,
    -- The number of its entries.
    waiting     BIGINT NOT NULL DEFAULT 0,
    -- The last entry of the call that has been tried, and has yet to succeed.
    last_seq    BIGINT,
    holder      TEXT,
    lease_until BIGINT NOT NULL DEFAULT 0,
    due_at      BIGINT NOT NULL DEFAULT 0,
    attempts    BIGINT NOT NULL DEFAULT 0,
    error       TEXT,
    PRIMARY KEY (source, sink, kind)
);

-- The receipts that each hook has yet to be told of.
CREATE TABLE _landfall_hook_entries (
    seq        BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source     TEXT NOT NULL,
    sink       TEXT NOT NULL,
    kind       TEXT NOT NULL,
    files      BIGINT NOT NULL,
    entry_json TEXT NOT NULL
);
CREATE INDEX _landfall_hook_entries_in_order ON _landfall_hook_entries (source, sink, kind, seq);

-- Each version with its row of the queue. Reports read this, so they also work on a state that still has the table.
-- Unlike a join, the subqueries cost a finished version nothing, and leave the planner only one table to search.
CREATE VIEW _landfall_files AS
SELECT seq, source, sink, path, path_hash, file_id, size, modified_seconds, modified_nanos, etag, arrival, latest, seen_at,
       receipt, content_json, content_key, origin_hash, continued, same_as, left_out, tables_json, loaded, rejected,
       skipped, notices_json, disposal, tidied, tidy_error,
       CASE state WHEN 'unfinished' THEN (SELECT state FROM _landfall_queue WHERE seq = file.seq)
                  ELSE state END AS state,
       CASE state WHEN 'unfinished' THEN (SELECT updated_at FROM _landfall_queue WHERE seq = file.seq)
                  ELSE updated_at END AS updated_at,
       CASE state WHEN 'unfinished' THEN (SELECT error FROM _landfall_queue WHERE seq = file.seq)
                  ELSE error END AS error,
       CASE state WHEN 'unfinished' THEN (SELECT held FROM _landfall_queue WHERE seq = file.seq)
                  ELSE 0 END AS held,
       CASE state WHEN 'unfinished' THEN (SELECT ready_at FROM _landfall_queue WHERE seq = file.seq)
                  ELSE 0 END AS ready_at,
       CASE state WHEN 'unfinished' THEN (SELECT retries FROM _landfall_queue WHERE seq = file.seq)
                  ELSE 0 END AS retries,
       CASE state WHEN 'unfinished' THEN (SELECT deaths FROM _landfall_queue WHERE seq = file.seq)
                  ELSE 0 END AS deaths
FROM _landfall_versions AS file;
