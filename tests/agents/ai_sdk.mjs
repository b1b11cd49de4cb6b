// One turn of a chat with a tool, on the Vercel AI SDK with its default settings. The history is
// kept in the file that HISTORY names.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { openai } from "@ai-sdk/openai";
import { generateText, jsonSchema, stepCountIs, streamText, tool } from "ai";

const { HISTORY, STREAMS, OPTIONS } = process.env;
const messages = existsSync(HISTORY) ? JSON.parse(readFileSync(HISTORY, "utf8")) : [];
messages.push({ role: "user", content: "Look again." });
const look = tool({
  inputSchema: jsonSchema({ type: "object", properties: { path: { type: "string" } } }),
  execute: ({ path }) => `${path} is blue`,
});
const result = await (STREAMS ? streamText : generateText)({
  model: openai("local"),
  messages,
  tools: { look },
  stopWhen: stepCountIs(5),
  providerOptions: { openai: JSON.parse(OPTIONS) },
});
console.log(await result.text);
writeFileSync(HISTORY, JSON.stringify([...messages, ...(await result.responseMessages)]));
