-- The objects that each of the latest versions of the directory changed.
CREATE TABLE directory_changes (
    version BIGINT NOT NULL,
    kind TEXT NOT NULL,
    schema_name TEXT NOT NULL,
    name TEXT NOT NULL
);
CREATE INDEX directory_changes_by_version ON directory_changes (version);

INSERT INTO counters VALUES ('wake', 0), ('rerun', 0), ('notification', 0);

-- `pipeline` is an OID here and below.
CREATE TABLE schedules (
    pipeline BIGINT PRIMARY KEY,
    -- Where the next run starts.
    next_start BIGINT,
    -- The counter `wake`, as of the last time that schedulers were asked to look at it.
    woken BIGINT NOT NULL
);
CREATE INDEX schedules_by_wake ON schedules (woken);

CREATE TABLE runs (
    pipeline BIGINT NOT NULL,
    interval_start BIGINT NOT NULL,
    interval_end BIGINT NOT NULL,
    state TEXT NOT NULL,
    attempt BIGINT NOT NULL,
    is_stale BIGINT NOT NULL,
    finished_at BIGINT,
    -- JSON.
    progress TEXT NOT NULL,
    PRIMARY KEY (pipeline, interval_start)
);
CREATE INDEX runs_open ON runs (pipeline, interval_start) WHERE finished_at IS NULL OR is_stale = 1;
CREATE INDEX runs_ready ON runs (pipeline, interval_start) WHERE state = 'ready';
CREATE INDEX runs_running ON runs (pipeline) WHERE state = 'running';
CREATE INDEX runs_finished ON runs (finished_at, pipeline, interval_start);

CREATE TABLE run_inputs (
    pipeline BIGINT NOT NULL,
    interval_start BIGINT NOT NULL,
    path TEXT NOT NULL,
    state TEXT NOT NULL,
    input TEXT NOT NULL,
    instance_start BIGINT,
    byte_count BIGINT,
    stamp TEXT NOT NULL,
    PRIMARY KEY (pipeline, interval_start, state, input, path, stamp)
);

CREATE TABLE run_attempts (
    pipeline BIGINT NOT NULL,
    interval_start BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    cause TEXT NOT NULL,
    rerun_id BIGINT,
    state TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    finished_at BIGINT,
    error TEXT,
    warnings TEXT,
    PRIMARY KEY (pipeline, interval_start, attempt)
);
CREATE INDEX run_attempts_by_age ON run_attempts (finished_at);

CREATE TABLE sla_events (
    pipeline BIGINT NOT NULL,
    interval_start BIGINT NOT NULL,
    interval_end BIGINT NOT NULL,
    event TEXT NOT NULL,
    deadline BIGINT NOT NULL,
    occurred_at BIGINT NOT NULL,
    PRIMARY KEY (pipeline, interval_start, event)
);
CREATE INDEX sla_events_by_age ON sla_events (occurred_at);

-- The outbox.
CREATE TABLE notifications (
    notification_id BIGINT PRIMARY KEY,
    channel BIGINT NOT NULL,
    -- The OID of the pipeline or table.
    subject BIGINT NOT NULL,
    -- JSON.
    alert TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    state TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    sent_at BIGINT,
    error TEXT
);
CREATE INDEX notifications_pending ON notifications (channel, notification_id) WHERE state = 'pending';
CREATE INDEX notifications_by_age ON notifications (created_at);

-- The run that made a load, if one did.
ALTER TABLE loads ADD COLUMN pipeline BIGINT;
ALTER TABLE loads ADD COLUMN interval_start BIGINT;
CREATE INDEX loads_by_run ON loads (pipeline, interval_start) WHERE pipeline IS NOT NULL;
