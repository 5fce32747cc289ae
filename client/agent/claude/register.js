// Perch's module for Claude Code. It reports what the transcript cannot tell in
// time, and carries out the host's orders. A throw would print in the user's
// terminal, so nothing here may throw, and no hook waits for the socket.

const socketPath = SOCKET_PATH;
const maxUnsent = 10000;

let unsent = [];
let sending = false;
let turnId;
let blocks = 0;
let ownModel;
let chosenModel;
let footer = { label: "", waiting: "" };
let band = [];
const running = new Set();

async function post($, path, body) {
  const response = await $.http.fetch(`http://perch${path}`, { method: "POST", body: JSON.stringify(body), socketPath });
  if (!response.ok) throw new Error(response.text);
  return JSON.parse(response.text || "{}");
}

async function send($) {
  sending = true;
  while (unsent.length > 0) {
    const batch = unsent;
    unsent = [];
    await post($, "/reports", batch).catch(() => {});
  }
  sending = false;
}

function report($, item) {
  const last = unsent.at(-1);
  if (item.block && last?.block === item.block) last.text += item.text;
  else if (unsent.length < maxUnsent) unsent.push(item);
  if (!sending) void send($);
}

async function reportConversation($) {
  report($, { type: "conversation", id: await $.session.id() });
}

// Claude Code turns to a conversation only once the hooks for its start have run.
async function confirmConversation($, id) {
  for (let tries = 0; tries < 1200; tries++) {
    if ((await $.session.id()) === id) return report($, { type: "conversation", id });
    await $.clock.sleep(50);
  }
}

async function obey($, order) {
  switch (order.type) {
    case "prompt": {
      const { drop } = await $.prompt.submit({ text: order.text, asUser: true });
      if (drop !== undefined) throw new Error(`Claude Code takes no prompt from here until one is sent at its terminal: ${drop}`);
      return;
    }
    case "command":
      return $.command.run({ command: order.text, args: order.args ?? "" });
    case "conversation":
      return confirmConversation($, order.text);
    case "interrupt":
      return turnId && $.turn.abort({ turnId });
    case "stopTask":
      return $.tool.call({ tool: "TaskStop", task_id: order.text });
    case "model":
      chosenModel = order.text === "default" ? undefined : order.text;
      return;
    case "footer":
      footer = order.footer;
      $.ui.status(footer.waiting || undefined);
      $.ui.invalidate("ui.render");
  }
}

async function serve($) {
  await $.command.register({ name: "perch", description: "Show or hide this session's link", immediate: true });
  const { version } = await $.session.version();
  report($, { type: "hello", version, model: await $.session.model() });
  for (;;) {
    try {
      const order = await post($, "/orders", footer);
      obey($, order).then(
        () => order.id && report($, { type: "done", id: order.id }),
        (error) => order.id && report($, { type: "done", id: order.id, error: String(error?.message ?? error) }),
      );
    } catch {
      await $.clock.sleep(1000);
    }
  }
}

async function reportAgents($) {
  const agents = await $.agent.list();
  report($, { type: "agents", busy: agents.some((agent) => ["pending", "running", "waiting"].includes(agent.status)) });
}

// A call that starts to run is the only sign of a Yes at the keyboard.
function watchCall($, call) {
  if (!call.isRunning) running.delete(call.tool_use_id);
  else if (!running.has(call.tool_use_id)) {
    running.add(call.tool_use_id);
    report($, { type: "running", id: call.tool_use_id, at: Date.now() });
  }
}

export function register(on) {
  on("session.start", ($, e, next) => {
    serve($).catch(() => {});
    return next(e);
  });

  on("turn.start", ($, e, next) => {
    if (e.agentId) reportAgents($).catch(() => {});
    else {
      turnId = e.turnId;
      report($, { type: "turnStart" });
      reportConversation($).catch(() => {});
    }
    return next(e);
  });

  on("turn.step", async function* ($, e, next) {
    if (e.agentId) return yield* next(e);
    // A model chosen at the keyboard replaces one chosen from afar.
    if (ownModel && ownModel !== e.model) chosenModel = undefined;
    ownModel = e.model;
    const model = chosenModel ?? e.model;
    report($, { type: "step", model });
    const ids = new Map();
    for await (const chunk of next({ ...e, model })) {
      if (chunk.kind === "tool") report($, { type: "call", id: chunk.id });
      if ((chunk.kind === "text" || chunk.kind === "thinking") && chunk.text) {
        if (!ids.has(chunk.index)) ids.set(chunk.index, ++blocks);
        report($, { type: chunk.kind, block: ids.get(chunk.index), text: chunk.text });
      }
      yield chunk;
    }
  });

  on("tool.check", async ($, e, next) => {
    const verdict = await next(e);
    if (verdict.decision === "ask") report($, { type: "asking", tool: e.tool, input: e.input });
    return verdict;
  });

  on("turn.complete", ($, e, next) => {
    if (!e.agentId) turnId = undefined;
    report($, { type: e.agentId ? "spent" : "turnEnd", reason: e.reason, usage: e.usage });
    // A subagent's status changes only after its turn has completed.
    if (e.agentId) $.clock.sleep(500).then(() => reportAgents($)).catch(() => {});
    return next(e);
  });

  on("session.measure", ($, e, next) => {
    report($, { type: "measure", cost: e.cost?.usd, context: e.context.tokens, window: e.context.window });
    return next(e);
  });

  // The link is drawn, never returned: a command's output goes into the transcript.
  on("command.run", { command: "perch" }, async ($) => {
    if (footer.waiting) report($, { type: "atKeyboard" });
    else if (band.length > 0) band = [];
    else band = await post($, "/link", {}).catch((error) => [`Perch has no link yet: ${error?.message}`]);
    $.ui.invalidate("ui.render");
    return {};
  });

  on("ui.render", { component: "SessionMode" }, ($, e, next) =>
    next(footer.label ? { ...e, props: { ...e.props, modes: [...e.props.modes, footer.label] } } : e),
  );

  on("ui.render", { component: "AbovePrompt" }, ($, e, next) => {
    if (band.length === 0 || e.props.hasSurvey) return next(e);
    const { Box, Link, Text } = $.ui.resolve(e);
    const draw = (line) => h(Text, {}, /^https?:\/\/\S+$/.test(line) ? h(Link, { href: line }) : line);
    return h(Box, { flexDirection: "column" }, ...band.map(draw));
  });

  on("ui.render", { component: "ToolUse" }, ($, e, next) => {
    watchCall($, e.props);
    return next(e);
  });

  on("ui.render", { component: "ToolGroup" }, ($, e, next) => {
    for (const call of e.props.calls) watchCall($, call);
    return next(e);
  });
}
