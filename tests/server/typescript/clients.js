// Searches, and executes a script that needs approval, in each way that the official clients connect.

import * as current from "@modelcontextprotocol/client";
import { StdioClientTransport as CurrentStdio } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const { url, headers, command, args, code } = JSON.parse(process.argv[2]);
const http = { requestInit: { headers } };
const stdio = { command, args, env: process.env };
const info = { name: "test", version: "1" };
const capabilities = { elicitation: { form: {} } };

const handshake = () => [new Client(info, { capabilities }), ElicitRequestSchema];
const modern = () => [new current.Client(info, { capabilities, versionNegotiation: { mode: "auto" } }), "elicitation/create"];
const ways = {
  "handshake http": [...handshake(), new StreamableHTTPClientTransport(new URL("/mcp", url), http)],
  "handshake sse": [...handshake(), new SSEClientTransport(new URL("/sse", url), http)],
  "handshake stdio": [...handshake(), new StdioClientTransport(stdio)],
  "2026 http": [...modern(), new current.StreamableHTTPClientTransport(new URL("/mcp", url), http)],
  "2026 stdio": [...modern(), new CurrentStdio(stdio)],
};

const seen = {};
for (const [name, [client, elicitation, transport]] of Object.entries(ways)) {
  let asked = 0;
  client.setRequestHandler(elicitation, async () => {
    asked += 1;
    return { action: "accept", content: { approve: true } };
  });
  await client.connect(transport);
  const text = async (name, values) => (await client.callTool({ name, arguments: values })).content[0].text;
  seen[name] = {
    protocol: client.getNegotiatedProtocolVersion?.() ?? "handshake",
    tools: (await client.listTools()).tools.map((tool) => tool.name),
    found: await text("search", { query: "把应用扩容" }),
    run: JSON.parse(await text("execute", { code })),
    asked,
  };
  await client.close();
}
console.log(JSON.stringify(seen));
