-- A hash of the path whose history a version shares, if that is not its own.
ALTER TABLE _landfall_files ADD COLUMN origin_hash BIGINT;
CREATE INDEX _landfall_files_by_origin ON _landfall_files (origin_hash) WHERE origin_hash IS NOT NULL;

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
