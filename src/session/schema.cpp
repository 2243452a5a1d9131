#include "session/schema.hpp"

namespace roost::session {

store::Schema schema() {
  return {"session",
          {R"(
    CREATE TABLE sessions (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      agent TEXT NOT NULL,
      title TEXT NOT NULL DEFAULT '',
      machine_id TEXT,
      machine_spec TEXT NOT NULL,
      idempotency_key TEXT,
      request_hash TEXT NOT NULL,
      created_at BIGINT NOT NULL,
      updated_at BIGINT NOT NULL,
      last_seq BIGINT NOT NULL DEFAULT 0,
      last_turn BIGINT NOT NULL DEFAULT 0,
      output_bytes BIGINT NOT NULL DEFAULT 0,
      removed BIGINT NOT NULL DEFAULT 0,
      epoch BIGINT NOT NULL DEFAULT 0,
      UNIQUE (owner_id, idempotency_key));
    CREATE INDEX sessions_by_machine ON sessions (machine_id);
    CREATE INDEX sessions_by_age ON sessions (owner_id, created_at, id);

    CREATE TABLE events (
      session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
      seq BIGINT NOT NULL,
      owner_id TEXT NOT NULL,
      time BIGINT NOT NULL,
      turn BIGINT,
      type TEXT NOT NULL,
      size BIGINT NOT NULL,
      fields TEXT NOT NULL,
      PRIMARY KEY (session_id, seq));

    -- The inbox. `seq` is that of the turn's message, and `agent_state` is all that the agent needs after a crash.
    CREATE TABLE turns (
      session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
      number BIGINT NOT NULL,
      owner_id TEXT NOT NULL,
      seq BIGINT NOT NULL,
      idempotency_key TEXT,
      request_hash TEXT NOT NULL,
      started BIGINT NOT NULL DEFAULT 0,
      cancelled BIGINT NOT NULL DEFAULT 0,
      status TEXT,
      agent_state TEXT NOT NULL DEFAULT 'null',
      output_bytes BIGINT NOT NULL DEFAULT 0,
      output_cut BIGINT NOT NULL DEFAULT 0,
      PRIMARY KEY (session_id, number),
      UNIQUE (session_id, idempotency_key));
    CREATE INDEX open_turns ON turns (session_id, number) WHERE status IS NULL;
  )",
           R"(
    ALTER TABLE sessions ADD COLUMN grants TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE sessions ADD COLUMN cloned_on TEXT;
  )",
           R"(
    ALTER TABLE sessions ADD COLUMN options TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE sessions ADD COLUMN parent_id TEXT;

    -- `delivered_to` is null until a message names the file, and then the last machine that got it.
    CREATE TABLE files (
      session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
      id TEXT NOT NULL,
      owner_id TEXT NOT NULL,
      name TEXT NOT NULL,
      media_type TEXT NOT NULL,
      size BIGINT NOT NULL,
      created_at BIGINT NOT NULL,
      delivered_to TEXT,
      PRIMARY KEY (session_id, id));

    CREATE TABLE schedules (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL,
      session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
      text TEXT NOT NULL,
      cron TEXT,
      time_zone TEXT NOT NULL,
      next_at BIGINT NOT NULL,
      created_at BIGINT NOT NULL);
    CREATE INDEX schedules_by_time ON schedules (next_at);

    CREATE TABLE webhooks (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL,
      session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
      webhook TEXT NOT NULL);
  )",
           R"(
    CREATE INDEX lasting_events ON events (session_id, type, seq) WHERE type IN ('plan', 'commands');
  )"}};
}

}  // namespace roost::session
