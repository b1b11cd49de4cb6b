// What the server sends, which docs/api.md describes, and what the chat keeps.

export type Tier = "engine" | "ram" | "disk" | "bucket";

export interface Fork {
  token: number;
  message?: number | null;
  field?: string | null;
  /** Tokens read that an append to the earlier request would have spared. */
  cost?: number;
  was?: string;
  now?: string;
}

export interface CacheReport {
  reused: number;
  /** All prompt tokens that were evaluated, of which `reread` had been seen before. */
  read: number;
  reread: number;
  home?: Tier | "none" | null;
  cause: string;
  /** Against no cache at all. */
  seconds_saved: number;
  /** Two parts of `reused`, which do not overlap. */
  reused_from_disk: number;
  reused_from_other: number;
  seconds: { waiting: number; restoring: number; prefill: number; decode: number };
  waited_for: string | null;
  fork?: Fork;
  advice?: string;
}

export interface TreeNode {
  parent: number | null;
  from: number;
  to: number;
  home: Tier;
  checkpoints: number[];
  /** The recent requests whose paths end here, latest first. */
  requests: string[];
}

export interface PastRequest {
  request_id: string;
  time: number;
  route: string;
  prompt_tokens: number;
  generated: number;
  first_token_seconds: number;
  ending: "stop" | "length" | "stopped";
  cache: CacheReport;
}

export interface ActiveRequest {
  request_id: string;
  route: string;
  stage: "queued" | "prompt" | "reply";
  waiting_for: string | null;
  prompt_tokens: number;
  reused: number;
  /** Prompt tokens so far, with the reused ones. */
  done: number;
  generated: number;
  seconds: number;
  tokens_per_second: number | null;
  seconds_left: number | null;
  draft_gain: number;
  /** The page adds it where there are several. */
  model?: string;
}

export type ModelStatus = "unloaded" | "loading" | "loaded" | "sleeping";

export interface Model {
  id: string;
  /** A server that always has its one model loaded gives none. */
  status?: { value: ModelStatus; failed?: boolean; exit_code?: number };
}

export interface Totals {
  requests: number;
  reused: number;
  reused_from_disk: number;
  reused_from_other: number;
  read: number;
  reread: number;
  seconds_saved: number;
}

export type State = CacheState | BareState;

/** Of a model that is not loaded, or has no cache. */
export interface BareState {
  model: string;
  status: ModelStatus;
  running?: number;
  waiting?: number;
  active?: undefined;
  totals: Totals;
  requests: PastRequest[];
}

export interface CacheState {
  model: string;
  status: "loaded";
  context: number;
  token_bytes: number;
  checkpoint_bytes: number;
  running: number;
  waiting: number;
  active: ActiveRequest[];
  homes: Partial<Record<Tier, { bytes: number; budget: number }>>;
  trees: { memory: TreeNode[]; disk: TreeNode[] };
  totals: Totals;
  requests: PastRequest[];
}

export interface Message {
  role: "system" | "user" | "assistant";
  content: string;
  reasoning_content?: string;
}

export interface Chunk {
  choices?: {
    delta?: { content?: string | null; reasoning_content?: string };
    finish_reason?: string | null;
  }[];
  cache?: CacheReport;
  error?: { message: string };
}

export interface Turn extends Message {
  /** Of a user's message: its text before it was edited. */
  was?: string;
  /** The rest is a reply's. One without an ending is still running. */
  ending?: "stop" | "length" | "stopped" | "broken";
  model?: string;
  request_id?: string;
  cache?: CacheReport;
  /** The turn in which its prompt forked; -1 is the system prompt. */
  forkTurn?: number;
}

export interface Chat {
  id: string;
  /** When its latest message was sent, as Date.now() gives it. */
  time: number;
  system: string;
  /** The user's messages and their replies, by turns. */
  turns: Turn[];
  /** The system prompt that the latest message was sent with, and how it changed then. */
  sentSystem?: string;
  systemChange?: [was: string, now: string];
}

export interface History {
  open: Chat;
  /** The latest comes first. */
  others: Chat[];
  draft: string;
  /** An edit has the box for the time being, and leaves the draft as it is. */
  edit: { turn: number; draft: string } | null;
}
