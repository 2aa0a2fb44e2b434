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

-- The lines of each landed version that are neither rows nor rejects, by the receipts.
CREATE TABLE _landfall_left_out (
    file_id    BIGINT NOT NULL,
    sink       TEXT NOT NULL,
    lines_json TEXT NOT NULL,
    PRIMARY KEY (file_id, sink)
);
