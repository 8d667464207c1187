-- The last click is the next day's, and must not be counted.
TEST PIPELINE billing.reconcile FOR '2026-03-01'
  GIVEN clicks AS (
    SELECT * FROM (VALUES
      (timestamptz '2026-03-01 00:00', 'a'),
      (timestamptz '2026-03-01 23:59', 'a'),
      (timestamptz '2026-03-02 00:00', 'a')
    ) AS given (ts, customer)
  )
  GIVEN charges AS (SELECT $start AS ts, 'a' AS customer, 2 AS clicks, 50 AS cents)
  EXPECT revenue AS (SELECT date '2026-03-01' AS day, 'a' AS customer, 2 AS clicked, 2 AS billed, 50 AS cents);
