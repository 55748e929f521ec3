// What the API answers, as far as the page reads it. docs/admin.md and docs/console.md describe it.

export interface Status {
  version: string;
  now: number;
  started: number;
  phase: "starting" | "running" | "stopping";
  refused: string | null;
  pipelines: Pipeline[];
}

export interface Pipeline {
  name: string;
  broker: string;
  protocol: string;
  group: string;
  order: string;
  retry_mode: string;
  rate: number | null;
  state: "running" | "paused" | "stopping" | "failed";
  holds: { reason: string; text: string }[];
  topics: { name: string; role: "source" | "retry"; partitions: number[]; lag: number | null }[];
  lag: number | null;
  output: { broker: string; topic: string } | null;
  plugins: Plugin[];
  counts: Counts;
  running: number;
  waiting: number;
  stuck: number;
  oldest_unsettled: number | null;
  buffer: { used: number; limit: number };
  breaker: { open: boolean; next_probe: number | null };
  failures: { kind: string; count: number; reason: string; id: string; at: number }[];
  changes: { at: number; kind: string; detail: string; version: string }[];
}

export interface Plugin {
  hook: "filter" | "handler" | "retry" | "recover";
  step: number;
  name: string;
  summary: string;
  version: string;
  memory_bytes: number;
}

export interface Counts {
  received: number;
  attempts: number;
  handled: number;
  dropped: number;
  deferred: number;
  failed: number;
  retried: number;
  given_up: number;
  recovered: number;
  published: number;
  calls: number;
  call_seconds: number;
}

export interface Sample {
  at: number;
  counts: Counts;
  lag: number | null;
  waiting: number;
  stuck: number;
}

export interface Past {
  pipelines: Record<string, Sample[]>;
}

export interface Messages {
  stuck: Message[];
  waiting: Message[];
}

export interface Message {
  id: string;
  key: string | null;
  attempts: number;
  state: "retrying" | "deferred" | "stuck";
  next_at: number;
  failure: { kind: string; reason: string } | null;
  stuck: { plugin: string; reason: string } | null;
}

export interface Reloaded {
  changes: { pipeline: string | null; kind: string; detail: string }[];
}

export interface Filter {
  since?: number;
  until?: number;
  kind?: string;
  reason?: string;
  key?: string;
  text?: string;
  letter?: string;
  closed?: boolean;
}

export interface Listing {
  topics: string[];
  groups: Group[];
  open: number;
  replayed: number;
  resolved: number;
  ungrouped: number;
}

export interface Group {
  kind: string | null;
  reason: string | null;
  open: number;
  replayed: number;
  resolved: number;
  first: number;
  last: number;
}

export interface Letter {
  letter: string;
  state: "open" | "replayed" | "resolved";
  written: number;
  group: string | null;
  kind: string;
  reason: string;
  backtrace: string | null;
  attempts: number | null;
  topic: string;
  partition?: number;
  offset?: number;
  message_id?: string;
  key?: string | null;
  key_base64?: string;
  value?: string | null;
  value_base64?: string;
  headers: { name: string; value?: string | null; value_base64?: string }[];
  cut: boolean;
}

export interface Replay {
  started: number;
  ended: number | null;
  error: string | null;
  summary: {
    matched: number;
    handled: number;
    failed_again: number;
    left: number;
    ended_early: string | null;
  };
}
