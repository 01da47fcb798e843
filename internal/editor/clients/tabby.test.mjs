// Tabby's agent, driven as an editor drives it, against a server that holds examples/inventory.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const require = createRequire(join(process.env.NODE_TOOLS, "index.js"));
const rpc = require("vscode-jsonrpc/node");

test("the agent shows a name from another file", { timeout: 60_000 }, async (t) => {
  const home = mkdtempSync(join(tmpdir(), "tabby-"));
  mkdirSync(join(home, ".tabby-client/agent"), { recursive: true });
  writeFileSync(
    join(home, ".tabby-client/agent/config.toml"),
    `[server]\nendpoint = "${process.env.COMPLETER_URL}"\n[anonymousUsageTracking]\ndisable = true\n`,
  );
  const agent = spawn(join(process.env.NODE_TOOLS, "node_modules/.bin/tabby-agent"), ["--lsp", "--stdio"], {
    env: { ...process.env, HOME: home },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const editor = rpc.createMessageConnection(new rpc.StreamMessageReader(agent.stdout), new rpc.StreamMessageWriter(agent.stdin));
  t.after(() => {
    editor.dispose();
    agent.kill();
    rmSync(home, { recursive: true, force: true });
  });
  editor.onRequest(() => null);
  editor.listen();
  await editor.sendRequest("initialize", { processId: process.pid, rootUri: null, capabilities: { textDocument: { completion: {} } } });
  await editor.sendNotification("initialized", {});

  const file = resolve("examples/inventory/restock.py");
  const text = readFileSync(file, "utf8");
  const lines = text.trimEnd().split("\n");
  const textDocument = { uri: pathToFileURL(file).href };
  await editor.sendNotification("textDocument/didOpen", { textDocument: { ...textDocument, languageId: "python", version: 1, text } });
  const position = { line: lines.length - 1, character: lines.at(-1).length };
  let items = [];
  // The agent suggests nothing until its first health check has passed.
  for (let tries = 0; items.length === 0 && tries < 20; tries++) {
    await setTimeout(250);
    items = (await editor.sendRequest("textDocument/completion", { textDocument, position }))?.items ?? [];
  }
  assert.match(JSON.stringify(items), /count_unreserved_units/);
});
