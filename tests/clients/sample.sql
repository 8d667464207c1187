-- What the drivers browse and query. `hits` has every column type, and gains `dt` as its last column.
CREATE TABLE hits (
    ts timestamptz, path text, status integer, bytes bigint, seconds double precision, cost numeric(10, 2),
    cached boolean, expires timestamp
);
INSERT INTO hits VALUES
    ('2026-03-01 10:00:00+00', '/', 200, 5000000000, 0.25, 1.50, true, '2026-04-01 00:00:00.5'),
    ('2026-03-01 23:30:00+00', '/café', 404, 10, 1.5, 0.05, false, '2026-04-02 12:00:00'),
    ('2026-03-02 00:15:00+00', '/', 200, 30, NULL, NULL, NULL, NULL);
COMMENT ON TABLE hits IS 'Requests to the site';
COMMENT ON COLUMN hits.status IS 'HTTP status';

CREATE VIEW errors AS SELECT ts, path FROM hits WHERE status >= 400;
COMMENT ON VIEW errors IS 'Failed requests';

CREATE SCHEMA lookup;
CREATE TABLE lookup.statuses (status integer, meaning text);
INSERT INTO lookup.statuses VALUES (200, 'OK'), (404, 'Not Found');

CREATE ROLE reader LOGIN;
GRANT SELECT ON hits TO reader;
