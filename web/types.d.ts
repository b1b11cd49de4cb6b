// The types of what the server sends, which docs/api.md describes, and of what the chat stores.

/** Where cached state is stored. The API's fields call a tier a `home`. */
export type Tier = "engine" | "ram" | "disk" | "bucket";

/** Where a prompt left the cached prompt of an earlier request. */
export interface Fork {
  token: number;
  message?: number | null;
  field?: string | null;
  /**
   * The tokens prefilled that would have been reused had the prompt only extended the earlier one.
   */
  cost?: number;
  /** Excerpts of the earlier and the new prompt from the fork on. The server may withhold them. */
  was?: string;
  now?: string;
}

export interface CacheReport {
  reused: number;
  /** All prompt tokens that were prefilled. `reread` of them had been prefilled before. */
  read: number;
  reread: number;
  home?: Tier | "none" | null;
  cause: string;
  /** Compared with having no cache at all. */
  seconds_saved: number;
  /** Two parts of `reused`, which do not overlap. */
  reused_from_disk: number;
  reused_from_other: number;
  seconds: { waiting: number; restoring: number; prefill: number; decode: number };
  waited_for: string | null;
  fork?: Fork;
  advice?: string;
}

/** The cached tokens from position `from` to `to`. `parent` is an index into the same list. */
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
  /** The prompt tokens that are reused or prefilled so far. */
  done: number;
  generated: number;
  seconds: number;
  tokens_per_second: number | null;
  seconds_left: number | null;
  draft_gain: number;
  /** Not from the server: the page adds it when there are several models. */
  model?: string;
}

export type ModelStatus = "unloaded" | "loading" | "loaded" | "sleeping";

export interface Model {
  id: string;
  /** Absent if the server always has its one model loaded. */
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

/** The state of a model that is not loaded, or that has no cache. */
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
  /** For a user's message that was edited: its text before the edit. */
  was?: string;
  /**
   * This field and the later ones belong to replies. A reply without an ending is still running.
   */
  ending?: "stop" | "length" | "stopped" | "broken";
  model?: string;
  request_id?: string;
  cache?: CacheReport;
  /** The index of the turn in which this reply's prompt forked, or -1 for the system prompt. */
  forkTurn?: number;
}

export interface Chat {
  id: string;
  /** When its latest message was sent, as Date.now() gives it. */
  time: number;
  system: string;
  /** The user's messages and their replies, alternating. */
  turns: Turn[];
  /** The system prompt that the latest message was sent with, and how it changed then. */
  sentSystem?: string;
  systemChange?: [was: string, now: string];
}

export interface History {
  open: Chat;
  /** The latest comes first. */
  others: Chat[];
  /** The unsent text in the message box. */
  draft: string;
  /** While a turn is being edited, the box shows this draft, and the one above is set aside. */
  edit: { turn: number; draft: string } | null;
}
