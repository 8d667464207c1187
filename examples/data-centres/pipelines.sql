-- A daily load for each data centre, from folders such as logs/east/2026-03-01/.

CREATE TABLE IF NOT EXISTS events (ts timestamptz, dc text, type text, host text, ms bigint)
  TBLPROPERTIES ('compression' = 'gzip');

CREATE OR REPLACE CHANNEL operations EMAIL 'operations@example.com';

-- The column dc comes from the path.
CREATE OR REPLACE SOURCE east LOCATION 'logs/east/{yyyy}-{MM}-{dd}' READY WHEN FILE '_SUCCESS'
  WITH (path_fields = '.*/logs/(?<dc>east)/');
CREATE OR REPLACE SOURCE west LOCATION 'logs/west/{yyyy}-{MM}-{dd}' READY WHEN FILE '_SUCCESS'
  WITH (path_fields = '.*/logs/(?<dc>west)/');

-- Each has its own pipeline, so one that is late or broken does not hold up the other.
CREATE OR REPLACE PIPELINE daily.east
  SCHEDULE EVERY 1 DAY STARTING '2026-03-01'
  WAIT FOR east
  ON LATE DATA APPEND WITHIN 7 DAYS
  NOTIFY operations ON (FAILED, TIMED_OUT, RECOVERED, LATE_IGNORED)
  WITH (timeout = '12 hours')
AS $$
  COPY INTO events FROM east WHERE type IN ('request', 'query');
  ASSERT has_rows ((SELECT count(*) FROM events WHERE dc = 'east' AND ts >= $start AND ts < $end) > 0);
  ASSERT has_hosts ((SELECT count(*) FROM events WHERE dc = 'east' AND ts >= $start AND ts < $end AND host IS NULL) = 0);
$$;

CREATE OR REPLACE PIPELINE daily.west
  SCHEDULE EVERY 1 DAY STARTING '2026-03-01'
  WAIT FOR west
  ON LATE DATA APPEND WITHIN 7 DAYS
  NOTIFY operations ON (FAILED, TIMED_OUT, RECOVERED, LATE_IGNORED)
  WITH (timeout = '12 hours')
AS $$
  COPY INTO events FROM west WHERE type IN ('request', 'query');
  ASSERT has_rows ((SELECT count(*) FROM events WHERE dc = 'west' AND ts >= $start AND ts < $end) > 0);
  ASSERT has_hosts ((SELECT count(*) FROM events WHERE dc = 'west' AND ts >= $start AND ts < $end AND host IS NULL) = 0);
$$;
