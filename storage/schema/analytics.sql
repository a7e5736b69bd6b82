-- The public views; analytics.toml describes their columns. This file runs after every upgrade,
-- so a change to either needs a new revision.
-- Add columns at the end: users' own views may depend on these.
CREATE SCHEMA IF NOT EXISTS analytics;

CREATE OR REPLACE VIEW analytics.threads AS
SELECT t.platform, t.thread_id, t.n_posts, t.assessment,
       t.p_rumor, t.p_true, t.p_false, t.p_unverified, t.model,
       source.text AS claim, source.url, source.created_at, t.event_time, t.scored_at,
       t.n_points AS seq,
       c.story_id, s.assessment AS story_assessment,
       s.p_rumor AS story_p_rumor, s.p_true AS story_p_true, s.p_false AS story_p_false,
       s.p_unverified AS story_p_unverified,
       v.verdict, v.id AS verdict_id,
       suggested.verdict AS suggested_verdict, suggested.id AS suggested_verdict_id,
       v.id IS NOT NULL AND covered.edited_at IS DISTINCT FROM source.edited_at AS edited_since_verdict
FROM rumorwatch.threads t
JOIN rumorwatch.posts source ON (source.id, source.platform) = (t.thread_id, t.platform)
LEFT JOIN rumorwatch.claims c ON c.thread_key = t.key
LEFT JOIN rumorwatch.stories s ON s.id = c.story_id
LEFT JOIN rumorwatch.verdict_threads covered ON covered.thread_key = t.key AND covered.is_current
LEFT JOIN rumorwatch.verdicts v ON v.id = covered.verdict_id
LEFT JOIN rumorwatch.rejections r ON (r.thread_key, r.verdict_id) = (t.key, s.verdict_id)
LEFT JOIN rumorwatch.verdicts suggested
       ON suggested.id = s.verdict_id AND v.id IS NULL AND r.verdict_id IS NULL
WHERE t.assessment IS NOT NULL AND NOT source.deleted;

CREATE OR REPLACE VIEW analytics.posts AS
SELECT p.platform, p.thread_id, p.id AS post_id,
       CASE WHEN p.root_id IS DISTINCT FROM p.id AND NOT p.cuts_cycle THEN p.parent_id END AS parent_id,
       p.author_id, p.created_at, p.text, coalesce(l.stance, c.model_stance, c.stance) AS stance,
       (c.salience / t.total_salience)::real AS attention,
       p.edited_at, p.lang, p.url, p.author, coalesce(c.model_stance, c.stance) AS model_stance
FROM rumorwatch.posts p
LEFT JOIN rumorwatch.threads t USING (thread_id, platform)
LEFT JOIN rumorwatch.curve c ON (c.thread_key, c.post_id) = (t.key, p.id)
LEFT JOIN rumorwatch.labels l
       ON (l.post_id, l.platform) = (p.id, p.platform) AND l.is_current
      AND l.edited_at IS NOT DISTINCT FROM p.edited_at
WHERE p.arrived AND NOT p.deleted;

CREATE OR REPLACE VIEW analytics.trajectory AS
SELECT t.platform, t.thread_id, p.seq, p.post_id, p.n_posts, p.event_time, p.scored_at, p.model,
       p.p_rumor, p.p_true, p.p_false, p.p_unverified, p.assessment, p.flipped_from, p.cause
FROM rumorwatch.trajectory p
JOIN rumorwatch.threads t ON t.key = p.thread_key;

-- The stored numbers past `revised_from` lag until the curve is mended, so that stretch is counted
-- here. It is a branch of its own, which leaves all other points to be found by index.
CREATE OR REPLACE VIEW analytics.curve AS
SELECT t.platform, t.thread_id, c.n_posts AS seq, c.post_id, c.n_posts, c.event_time, c.scored_at,
       c.model, c.p_rumor, c.p_true, c.p_false, c.p_unverified, c.assessment, c.stance,
       coalesce(c.model_stance, c.stance) AS model_stance
FROM rumorwatch.curve c
JOIN rumorwatch.threads t ON t.key = c.thread_key
WHERE t.assessment IS NOT NULL AND (t.revised_from IS NULL OR c.n_posts <= t.revised_from)
UNION ALL
SELECT t.platform, t.thread_id, c.seq, c.post_id, c.seq, c.event_time, c.scored_at,
       c.model, c.p_rumor, c.p_true, c.p_false, c.p_unverified, c.assessment, c.stance,
       coalesce(c.model_stance, c.stance)
FROM rumorwatch.threads t, LATERAL (
    SELECT point.*, t.revised_from + row_number() OVER (
               ORDER BY p.id <> t.thread_id, p.created_at, p.id COLLATE "C"
           )::integer AS seq
    FROM rumorwatch.curve point
    JOIN rumorwatch.posts p ON (p.id, p.platform) = (point.post_id, t.platform)
    WHERE point.thread_key = t.key AND point.n_posts > t.revised_from
) c
WHERE t.assessment IS NOT NULL AND t.revised_from IS NOT NULL;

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
SELECT topic, partition, "offset", reason, refused_at, octet_length(payload) AS n_bytes,
       id AS dead_letter_id
FROM rumorwatch.dead_letters;

CREATE OR REPLACE VIEW analytics.alerts AS
SELECT t.platform, t.thread_id, a.id AS alert_id, a.rule,
       CASE WHEN a.resolved_at IS NULL THEN 'firing' ELSE 'resolved' END AS status,
       a.fired_at, a.resolved_at, a.recorded_at, a.seq, a.reasons, a.metrics, a.denial_ids,
       a.withheld, c.story_id
FROM rumorwatch.alerts a
JOIN rumorwatch.threads t ON t.key = a.thread_key
LEFT JOIN rumorwatch.claims c ON c.thread_key = t.key;

CREATE OR REPLACE VIEW analytics.deliveries AS
SELECT alert_id, alert_status, rule, receiver, webhook_id, status, attempts, last_error, queued_at
FROM rumorwatch.deliveries;

CREATE OR REPLACE VIEW analytics.stories AS
SELECT s.id AS story_id, s.n_threads, s.n_posts, s.assessment,
       s.p_rumor, s.p_true, s.p_false, s.p_unverified, lead.verdict, lead.verdict_id,
       t.platform, t.thread_id, lead.claim, s.event_time,
       lead.suggested_verdict, lead.suggested_verdict_id, lead.edited_since_verdict,
       s.n_judged, s.n_open > 0 OR s.comeback > 0 AS needs_check, s.comeback,
       s.posters, s.copies, s.followers, s.authors, s.growth,
       s.support_authors, s.deny_authors, s.query_authors, s.comment_authors
FROM rumorwatch.stories s
JOIN rumorwatch.threads t ON t.key = s.lead_key
-- Once per story. With this many tables, the planner would rather work out every thread.
CROSS JOIN LATERAL (
    SELECT * FROM analytics.threads WHERE (thread_id, platform) = (t.thread_id, t.platform) OFFSET 0
) lead
WHERE s.merged_into IS NULL;

-- A verdict's words as they may be shown. U+FFFC stands where a deleted post was quoted, and the
-- spans, counted from 0, quote hidden posts.
CREATE OR REPLACE FUNCTION rumorwatch.without_quotes(words text, spans int4range[]) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT regexp_replace(CASE WHEN spans IS NULL THEN words ELSE (
        SELECT string_agg(
                   CASE WHEN place::integer - 1 <@ ANY (spans) THEN chr(65532) ELSE letter END,
                   '' ORDER BY place
               )
        FROM unnest(string_to_array(words, NULL)) WITH ORDINALITY AS spelt (letter, place)
    ) END, '\uFFFC+', '[deleted]', 'g')
$$;

CREATE OR REPLACE VIEW analytics.verdicts AS
SELECT v.id AS verdict_id, t.platform, t.thread_id, v.story_id, v.verdict, v.analyst,
       rumorwatch.without_quotes(worded.reason, hidden.in_reason) AS reason,
       v.recorded_at, v.is_current,
       rumorwatch.without_quotes(worded.claim, hidden.in_claim) AS claim, v.confirms_id
FROM rumorwatch.verdicts v
JOIN rumorwatch.verdicts worded ON worded.id = coalesce(v.confirms_id, v.id)
LEFT JOIN rumorwatch.threads t ON t.key = v.thread_key
CROSS JOIN LATERAL (
    SELECT array_agg(int4range(q.start, q.stop)) FILTER (WHERE q.field = 'reason') AS in_reason,
           array_agg(int4range(q.start, q.stop)) FILTER (WHERE q.field = 'claim') AS in_claim
    FROM rumorwatch.verdict_quotes q
    JOIN rumorwatch.posts p ON (p.id, p.platform) = (q.post_id, q.platform)
    WHERE q.verdict_id = worded.id AND p.deleted
) hidden;

CREATE OR REPLACE VIEW analytics.verdict_threads AS
SELECT covered.verdict_id, t.platform, t.thread_id, covered.is_current, covered.is_copy
FROM rumorwatch.verdict_threads covered
JOIN rumorwatch.threads t ON t.key = covered.thread_key;

CREATE OR REPLACE VIEW analytics.labels AS
SELECT l.id AS label_id, l.platform, l.post_id, l.stance, l.analyst, l.reason, l.recorded_at,
       l.is_current AND l.edited_at IS NOT DISTINCT FROM p.edited_at AND NOT p.deleted AS is_current
FROM rumorwatch.labels l
JOIN rumorwatch.posts p ON (p.id, p.platform) = (l.post_id, l.platform);
