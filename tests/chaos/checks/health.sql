-- health_knows_outages: The health route says “database unavailable” in an outage, and only then.
SELECT asked_at, code, status
FROM seen.health
WHERE code IS NOT NULL AND CASE WHEN status = 'database unavailable'
  -- PgBouncer takes a moment to find the database again.
  THEN NOT EXISTS (
    SELECT FROM seen.troubles WHERE began < answered_at AND ended + interval '5 s' > asked_at
  )
  ELSE EXISTS (SELECT FROM seen.troubles WHERE down AND began < asked_at AND ended > answered_at)
END;

-- health_knows_lateness: It calls a sweep late just when no whole run has finished for too long.
SELECT asked_at, said.key, said.value
FROM seen.health, jsonb_each_text(sweeps) said
JOIN django_q_schedule ON name = said.key,
LATERAL (SELECT make_interval(mins => 2 * minutes + 1) AS allowed) rule,
LATERAL (
  -- A run is stamped a little before it commits, and the answer was worked out somewhere between.
  SELECT bool_or(finished_at BETWEEN asked_at - allowed AND answered_at) AS may_be_fresh,
    bool_or(finished_at BETWEEN answered_at - allowed AND asked_at - interval '20 s') AS is_fresh
  FROM sweeps_run WHERE sweep = said.key AND whole AND status IN ('ok', 'failed', 'braked')
) runs
WHERE CASE WHEN said.value IN ('late', 'never run') THEN is_fresh ELSE may_be_fresh IS NOT TRUE END;

-- health_alarms: Its status code is 503 if a sweep is late, and 200 if nothing is wrong.
SELECT asked_at, code, status, sweeps
FROM seen.health
WHERE code IS NOT NULL AND NOT CASE
  WHEN status = 'database unavailable' OR sweeps @? '$.* ? (@ == "late")' THEN code = 503
  WHEN sweeps @? '$.* ? (@ == "failing")' THEN code IN (200, 503)
  ELSE code = 200
END;
