-- The public views; analytics.toml describes their columns. This file runs after every upgrade,
-- so a change to either needs a new revision.
-- Add columns at the end: users' own views may depend on these.
CREATE SCHEMA IF NOT EXISTS analytics;

CREATE OR REPLACE VIEW analytics.threads AS
SELECT t.platform, t.thread_id, t.n_posts, t.assessment,
       t.p_rumor, t.p_true, t.p_false, t.p_unverified, t.model,
       source.text AS claim, source.url, source.created_at, t.event_time, t.scored_at,
       t.n_points AS seq
FROM rumorwatch.threads t
JOIN rumorwatch.posts source ON (source.id, source.platform) = (t.thread_id, t.platform)
WHERE t.assessment IS NOT NULL AND NOT source.deleted;

CREATE OR REPLACE VIEW analytics.posts AS
SELECT p.platform, p.thread_id, p.id AS post_id,
       CASE WHEN p.root_id IS DISTINCT FROM p.id AND NOT p.cuts_cycle THEN p.parent_id END AS parent_id,
       p.author_id, p.created_at, p.text, c.stance,
       (c.salience / t.total_salience)::real AS attention,
       p.edited_at, p.lang, p.url, p.author
FROM rumorwatch.posts p
LEFT JOIN rumorwatch.threads t USING (thread_id, platform)
LEFT JOIN rumorwatch.curve c ON (c.thread_key, c.post_id) = (t.key, p.id)
WHERE p.arrived AND NOT p.deleted;

CREATE OR REPLACE VIEW analytics.trajectory AS
SELECT t.platform, t.thread_id, p.seq, p.post_id, p.n_posts, p.event_time, p.scored_at, p.model,
       p.p_rumor, p.p_true, p.p_false, p.p_unverified, p.assessment, p.flipped_from, p.cause
FROM rumorwatch.trajectory p
JOIN rumorwatch.threads t ON t.key = p.thread_key;

CREATE OR REPLACE VIEW analytics.curve AS
SELECT t.platform, t.thread_id, c.n_posts AS seq, c.post_id, c.n_posts, c.event_time, c.scored_at,
       c.model, c.p_rumor, c.p_true, c.p_false, c.p_unverified, c.assessment, c.stance
FROM rumorwatch.curve c
JOIN rumorwatch.threads t ON t.key = c.thread_key;

CREATE OR REPLACE VIEW analytics.explanations AS
SELECT t.platform, t.thread_id, e.seq, e.rank, e.post_id, e.weight,
       (SELECT coalesce(jsonb_agg(jsonb_build_object(
                   'start', word.start, 'end', word.stop, 'weight', word.weight,
                   'text', substr(p.text, word.start + 1, word.stop - word.start))), '[]')
        FROM unnest(e.word_starts, e.word_ends, e.word_weights) AS word (start, stop, weight)
       ) AS tokens
FROM rumorwatch.explanations e
JOIN rumorwatch.threads t ON t.key = e.thread_key
LEFT JOIN rumorwatch.posts p
       ON (p.id, p.platform) = (e.post_id, t.platform)
      AND p.thread_id = t.thread_id AND p.version = e.post_version;

CREATE OR REPLACE VIEW analytics.dead_letters AS
SELECT topic, partition, "offset", reason, refused_at, octet_length(payload) AS n_bytes
FROM rumorwatch.dead_letters;

CREATE OR REPLACE VIEW analytics.alerts AS
SELECT t.platform, t.thread_id, a.id AS alert_id, a.rule,
       CASE WHEN a.resolved_at IS NULL THEN 'firing' ELSE 'resolved' END AS status,
       a.fired_at, a.resolved_at, a.recorded_at, a.seq, a.reasons, a.metrics, a.denial_ids,
       a.withheld
FROM rumorwatch.alerts a
JOIN rumorwatch.threads t ON t.key = a.thread_key;

CREATE OR REPLACE VIEW analytics.deliveries AS
SELECT alert_id, alert_status, rule, receiver, webhook_id, status, attempts, last_error, queued_at
FROM rumorwatch.deliveries;
