-- Runs in Spark, on Hive's own metastore, and in logmill. Each SELECT and SHOW must give the same rows in both.
-- Each side has its own $DIR, with the files of FILES in test_spark.py.
CREATE DATABASE IF NOT EXISTS `Web` COMMENT 'the site';
USE web;
SET hive.exec.dynamic.partition.mode=nonstrict;

CREATE TABLE hits (`User` STRING COMMENT 'who', n INT) COMMENT 'page views'
PARTITIONED BY (dt STRING, dc STRING) STORED AS ORC TBLPROPERTIES ('team' = 'ops');
INSERT INTO TABLE hits PARTITION (dt = '2026-03-01', dc = "east") VALUES ('a', 1), ('b', 2);
INSERT OVERWRITE TABLE hits PARTITION (dt = '2026-03-02', dc)
SELECT * FROM (VALUES ('c', 3, 'west'), ('d', 4, 'a/b: 100%'), ('e', 5, ''), ('f', 6, NULL)) v;
SHOW PARTITIONS hits;
SELECT * FROM hits;

INSERT OVERWRITE TABLE hits PARTITION (dt, dc) SELECT 'g', 30, '2026-03-02', 'west';
INSERT OVERWRITE TABLE hits PARTITION (dt = '2026-03-01', dc = 'east') IF NOT EXISTS SELECT 'x', 0;
ALTER TABLE hits ADD PARTITION (dt = '2026-03-03', dc = 'a') PARTITION (dc = 'b', dt = '2026-03-03');
ALTER TABLE hits ADD IF NOT EXISTS PARTITION (dt = '2026-03-01', dc = 'east') PARTITION (dt = '2026-03-04', dc = 'a');
SHOW PARTITIONS hits PARTITION (dc = 'a');
SELECT * FROM hits;

ALTER TABLE hits DROP IF EXISTS PARTITION (dt = '2026-03-03'), PARTITION (dt = 'none', dc = 'none') PURGE;
ALTER TABLE hits PARTITION (dt = '2026-03-02', dc = 'a/b: 100%') RENAME TO PARTITION (dt = '2026-03-05', dc = 'north');
ALTER TABLE hits ADD COLUMNS (extra DOUBLE COMMENT 'late');
INSERT INTO hits PARTITION (dt = '2026-03-04', dc = 'a') VALUES ('h', 7, 0.5);
TRUNCATE TABLE hits PARTITION (dc = 'west');
SHOW PARTITIONS hits;
SELECT * FROM hits;

CREATE TABLE kv (k INT, v STRING, m MAP<STRING, INT>) PARTITIONED BY (day INT)
ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' COLLECTION ITEMS TERMINATED BY '|' MAP KEYS TERMINATED BY ':';
LOAD DATA LOCAL INPATH '$DIR/landing/1.txt' INTO TABLE kv PARTITION (day = 1);
LOAD DATA LOCAL INPATH '$DIR/landing/2.txt' OVERWRITE INTO TABLE kv PARTITION (day = 1);
LOAD DATA INPATH '$DIR/arrived' INTO TABLE kv PARTITION (day = 2);
SHOW PARTITIONS kv;
SELECT k, v, CAST(m['b'] AS INT) AS b, day FROM kv;

CREATE EXTERNAL TABLE raw (n INT, tags ARRAY<STRING>, pair STRUCT<id: INT, name: STRING>)
PARTITIONED BY (dt DATE, dc STRING)
ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' COLLECTION ITEMS TERMINATED BY ',' STORED AS TEXTFILE LOCATION '$DIR/raw';
ALTER TABLE raw ADD PARTITION (dt = '2026-03-08', dc = 'moved') LOCATION '$DIR/elsewhere'
PARTITION (dt = '2026-03-09', dc = 'empty');
MSCK REPAIR TABLE raw;
SHOW PARTITIONS raw;
SELECT n, tags, pair.id, pair.name, dt, dc FROM raw;

ALTER TABLE raw DROP PARTITION (dt = '2026-03-01', dc = 'east');
ALTER TABLE raw PARTITION (dt = '2026-03-08', dc = 'moved') RENAME TO PARTITION (dt = '2026-03-07', dc = 'named');
ALTER TABLE raw PARTITION (dt = '2026-03-09', dc = 'empty') SET LOCATION '$DIR/elsewhere';
SELECT n, tags, pair.id, pair.name, dt, dc FROM raw;
ALTER TABLE raw PARTITION (dt = '2026-03-07', dc = 'named') SET LOCATION '$DIR/gone';
MSCK REPAIR TABLE raw DROP PARTITIONS;
SHOW PARTITIONS raw;
ALTER TABLE raw RECOVER PARTITIONS;
SHOW PARTITIONS raw;
MSCK REPAIR TABLE raw SYNC PARTITIONS;
SHOW PARTITIONS raw;
SELECT n, tags, pair.id, pair.name, dt, dc FROM raw;

DROP TABLE raw;
USE default;
SELECT count(*) FROM web.hits;

-- LOCAL left these files where they were.
LOAD DATA INPATH '$DIR/landing' INTO TABLE web.kv PARTITION (day = 3);
SELECT k, day FROM web.kv;
