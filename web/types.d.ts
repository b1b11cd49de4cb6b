// What the server sends. docs/api.md describes the fields.

export type Home = "engine" | "ram" | "disk" | "bucket";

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
  home?: Home | "none" | null;
  cause: string;
  seconds_saved: number;
  fork?: Fork;
  advice?: string;
}

export interface TreeNode {
  parent: number | null;
  from: number;
  to: number;
  home: Home;
  checkpoints: number[];
}

export interface PastRequest {
  id: number;
  time: number;
  route: string;
  prompt_tokens: number;
  generated: number;
  first_token_seconds: number;
  cache: CacheReport;
}

export interface State {
  model: string;
  context: number;
  token_bytes: number;
  checkpoint_bytes: number;
  running: number;
  waiting: number;
  homes: Partial<Record<Home, { bytes: number; budget: number }>>;
  trees: { memory: TreeNode[]; disk: TreeNode[] };
  totals: { requests: number; reused: number; read: number; reread: number; seconds_saved: number };
  requests: PastRequest[];
}

export interface Message {
  role: "system" | "user" | "assistant";
  content: string;
  reasoning_content?: string;
}

export interface Chunk {
  choices?: { delta?: { content?: string | null; reasoning_content?: string } }[];
  cache?: CacheReport;
  error?: { message: string };
}
