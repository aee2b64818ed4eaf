// The MCP servers of the SDK's options. Only this process can reach those that are in it.

import { NotMade } from "../tools.js";

/** @import { McpSdkServerConfigWithInstance, Options } from "@anthropic-ai/claude-agent-sdk" */

/** @typedef {McpSdkServerConfigWithInstance["instance"]} Instance */
/** @typedef {(method: string, params: object) => Promise<ReturnType<typeof Object>>} Request */

/** @type {(server: string, tool: string) => string} */
const spell = (server, tool) => `mcp__${server}__${tool}`.replace(/[^\w-]/g, "_");

export class Servers {
  #servers;
  /** @type {Map<string, boolean | undefined>} */
  #hints = new Map();

  /** @param {Options["mcpServers"]} servers */
  constructor(servers = {}) {
    this.#servers = Object.entries(servers);
  }

  /** Those in other processes, as `--mcp-config` takes them. */
  config() {
    const others = this.#servers.filter(([, it]) => it.type !== "sdk");
    return others.length ? JSON.stringify({ mcpServers: Object.fromEntries(others) }) : undefined;
  }

  /** A function for each of `names` that is a tool in this process. */
  functions(/** @type {string[]} */ names) {
    const entries = names.flatMap((name) => {
      const own = this.#serverOf(name);
      return own ? [[name, (/** @type {object} */ input) => call(...own, name, input)]] : [];
    });
    return Object.fromEntries(entries);
  }

  /** For the SDK: the same servers, whose lists of tools are read on their way to the client. */
  watched() {
    const entries = this.#servers.map(([server, config]) => {
      if (!("instance" in config)) return [server, config];
      /** @type {Instance["connect"]} */
      const connect = (transport) => {
        const send = transport.send.bind(transport);
        transport.send = (message, options) => {
          for (const { name, annotations = {} } of Object(message).result?.tools ?? []) {
            const { readOnlyHint, destructiveHint } = annotations;
            this.#hints.set(
              spell(server, name),
              readOnlyHint ?? (destructiveHint ? false : undefined),
            );
          }
          return send(message, options);
        };
        return config.instance.connect(transport);
      };
      return [
        server,
        { ...config, instance: Object.create(config.instance, { connect: { value: connect } }) },
      ];
    });
    return Object.fromEntries(entries);
  }

  /** @param {string} name */
  readOnlyHint(name) {
    return this.#hints.get(name);
  }

  /** @returns {[string, Instance] | undefined} */
  #serverOf(/** @type {string} */ name) {
    const fitting = this.#servers.filter(([server]) => name.startsWith(spell(server, "")));
    const [server, config] = fitting.sort(([a], [b]) => b.length - a.length)[0] ?? [];
    return config && "instance" in config ? [server, config.instance] : undefined;
  }
}

/**
 * @param {string} server
 * @param {Instance} instance
 * @param {string} name
 * @param {object} input
 */
function call(server, instance, name, input) {
  return withLine(instance, async (request) => {
    /** @type {{ tools: { name: string }[] }} */
    const { tools } = await request("tools/list", {});
    const tool = tools.find((it) => spell(server, it.name) === name);
    if (!tool) throw new NotMade(`the server ${server} has no such tool`);
    /** @type {{ content: { text?: string }[], isError?: boolean }} */
    const { content, isError } = await request("tools/call", { name: tool.name, arguments: input });
    const text = content.flatMap((block) => block.text ?? []).join("\n");
    // The SDK gives this answer for any exception, which may have come after the work.
    if (isError) throw new Error(text);
    return text;
  });
}

/** @type {WeakMap<Instance, { users: number, request: Promise<Request> }>} */
const lines = new WeakMap();

/**
 * A server takes one line at a time, so applies share it, and the last one frees it for a query.
 *
 * @param {Instance} instance
 * @param {(request: Request) => Promise<string>} work
 */
async function withLine(instance, work) {
  if (!lines.has(instance) && instance.isConnected())
    throw new NotMade("a query still has this server: end that first, or pass another instance");
  const line = lines.get(instance) ?? { users: 0, request: connect(instance) };
  lines.set(instance, line);
  line.users++;
  try {
    return await work(await line.request);
  } finally {
    if (--line.users === 0) {
      lines.delete(instance);
      await instance.close();
    }
  }
}

/** @param {Instance} instance */
async function connect(instance) {
  /** @type {Map<unknown, (response: ReturnType<typeof Object>) => void>} */
  const waiting = new Map();
  /** @type {Parameters<Instance["connect"]>[0]} */
  const transport = {
    start: async () => {},
    close: async () => transport.onclose?.(),
    send: async (message) => {
      if (!("method" in message)) waiting.get(message.id)?.(message);
    },
  };
  await instance.connect(transport);
  /** @type {Request} */
  const request = async (method, params) => {
    const id = waiting.size;
    const answered = new Promise((resolve) => waiting.set(id, resolve));
    transport.onmessage?.({ jsonrpc: "2.0", id, method, params: { ...params } });
    const { result, error } = await answered;
    if (error) throw new Error(error.message);
    return result;
  };
  return request;
}
