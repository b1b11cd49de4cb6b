// The part of the library "marked" that the page uses. The build obtains marked.js.

export interface Token {
  type: string;
  raw: string;
  text?: string;
  tokens?: Token[];
  /** Of a heading. */
  depth?: number;
  /** Of a link or an image. */
  href?: string;
  /** A bare address, in which entities are not resolved. */
  autolink?: boolean;
  /** Of a checkbox. */
  checked?: boolean;
  /** Of a list. */
  ordered?: boolean;
  start?: number | "";
  items?: Token[];
  /** Of a table. */
  header?: Cell[];
  rows?: Cell[][];
}

export interface Cell {
  tokens: Token[];
  align: "left" | "center" | "right" | null;
}

export function lexer(
  source: string,
  options: { gfm: boolean; breaks: boolean },
): Token[] & { links: Record<string, unknown> };
