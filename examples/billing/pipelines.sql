-- A bundle that publishes a day's revenue only if every customer was billed for exactly the clicks in the logs.

CREATE TABLE IF NOT EXISTS clicks (ts timestamptz, customer text);
CREATE TABLE IF NOT EXISTS charges (ts timestamptz, customer text, clicks bigint, cents bigint);
CREATE TABLE IF NOT EXISTS revenue (day date, customer text, clicked bigint, billed bigint, cents bigint);

CREATE OR REPLACE CHANNEL finance EMAIL 'finance@example.com';

CREATE OR REPLACE SOURCE click_logs LOCATION 'clicks/{yyyy}-{MM}-{dd}';
CREATE OR REPLACE SOURCE charge_files LOCATION 'charges/{yyyy}-{MM}-{dd}.csv' READY WHEN EXISTS;

CREATE OR REPLACE PIPELINE billing.clicks
  SCHEDULE EVERY 1 DAY STARTING '2026-03-01'
  WAIT FOR click_logs
  NOTIFY finance ON (FAILED)
AS $$
  COPY INTO clicks FROM click_logs;
$$;

-- A corrected file replaces the day's charges.
CREATE OR REPLACE PIPELINE billing.charges
  SCHEDULE EVERY 1 DAY STARTING '2026-03-01'
  WAIT FOR charge_files
  ON LATE DATA RERUN
  NOTIFY finance ON (FAILED)
AS $$
  COPY INTO charges FROM charge_files;
$$;

CREATE OR REPLACE PIPELINE billing.reconcile
  SCHEDULE EVERY 1 DAY STARTING '2026-03-01'
  WAIT FOR clicks AND charges
  NOTIFY finance ON (FAILED, RECOVERED)
AS $$
  INSERT INTO revenue
  SELECT $start::date, customer, coalesce(clicked, 0), coalesce(billed, 0), coalesce(cents, 0)
  FROM (
    SELECT customer, count(*) AS clicked FROM clicks WHERE ts >= $start AND ts < $end GROUP BY customer
  ) AS logged FULL JOIN (
    SELECT customer, sum(clicks) AS billed, sum(cents) AS cents FROM charges WHERE ts >= $start AND ts < $end
    GROUP BY customer
  ) AS charged USING (customer);

  ASSERT counts_agree ((SELECT count(*) FROM revenue WHERE day = $start::date AND clicked <> billed) = 0);
$$;
