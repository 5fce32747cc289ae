// A relay, a computer that is logged in to it, and agents on that computer: all real processes on loopback.
import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { expect } from "@playwright/test";
import { type Program, program } from "./build";
import { Wire } from "./proxy";

export interface Running {
  child: ChildProcessWithoutNullStreams;
  /** All that it has printed, on both streams. */
  output(): string;
}

export class World {
  readonly folder = mkdtempSync(join(tmpdir(), "perch-"));
  readonly project = join(this.folder, "shop");
  readonly home = join(this.folder, "home");
  /** Between the browser and the relay, and between the hosts and the relay. */
  readonly browserWire = new Wire();
  readonly hostWire = new Wire();
  private readonly running: Running[] = [];
  private readonly env = { PATH: process.env.PATH, HOME: this.folder, PERCH_HOME: this.home, PERCH_TIMEOUT: "50s" };
  private relayFlags: string[] = [];
  private relay: Running | undefined;

  async open(): Promise<this> {
    mkdirSync(this.project);
    await Promise.all([this.browserWire.open(), this.hostWire.open()]);
    return this;
  }

  /** The relay under a name that is not a secure context. */
  get origin(): string {
    return `http://perch.test:${this.browserWire.port}`;
  }

  get secureOrigin(): string {
    return `http://127.0.0.1:${this.browserWire.port}`;
  }

  /** A link that Perch printed, by way of the browser's wire. */
  inBrowser(link: string, origin = this.origin): string {
    const { pathname, hash } = new URL(link);
    return origin + pathname + hash;
  }

  async startRelay(...flags: string[]): Promise<void> {
    this.relayFlags = [
      "--listen",
      "127.0.0.1:0",
      "--public-url",
      this.secureOrigin,
      "--allow-host",
      "perch.test",
      "--data",
      this.relayData,
      ...flags,
    ];
    this.relay = this.start("perch", "relay", ...this.relayFlags);
    this.leadWiresTo(Number(await printed(this.relay, /(?<=msg=serving listen=127\.0\.0\.1:)\d+(?= )/)));
  }

  private leadWiresTo(port: number): void {
    for (const wire of [this.browserWire, this.hostWire]) wire.leadTo(port);
  }

  get relayData(): string {
    return join(this.folder, "relay");
  }

  async killRelay(): Promise<void> {
    // Another test may be given its port.
    this.leadWiresTo(0);
    if (this.relay) await stop(this.relay, "SIGKILL");
  }

  invite(): Promise<string> {
    return this.perch("relay", "invite", "ada", ...this.relayFlags);
  }

  /** Starts a relay, and logs the computer in. */
  async begin(...relayFlags: string[]): Promise<void> {
    await this.startRelay(...relayFlags);
    await this.perch("login", await this.invite());
  }

  /** Runs a command to its end, and returns its stdout. */
  async perch(...args: string[]): Promise<string> {
    const env = args[0] === "login" || args[0] === "relay" ? this.env : this.hostEnv;
    return (
      await promisify(execFile)(program("perch"), args, { env, cwd: this.project, maxBuffer: 1 << 30 })
    ).stdout.trim();
  }

  start(name: Program, ...args: string[]): Running {
    return this.startWith({}, name, ...args);
  }

  startWith(variables: Record<string, string>, name: Program, ...args: string[]): Running {
    const env = { ...(args[0] === "relay" ? this.env : this.hostEnv), ...variables };
    const child = spawn(program(name), args, { env, cwd: this.project });
    let output = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => {
        output += text;
      });
    }
    const running = { child, output: () => output };
    this.running.push(running);
    return running;
  }

  private get hostEnv() {
    return this.relay ? { ...this.env, PERCH_RELAY: `http://127.0.0.1:${this.hostWire.port}` } : this.env;
  }

  async host(...flags: string[]): Promise<Agent> {
    if (!this.relay) await this.begin();
    const agent = new Agent(this, this.start("puppet", "-relay", `http://127.0.0.1:${this.hostWire.port}`, ...flags));
    await expect.poll(() => agent.session || agent.running.output(), { intervals: [20] }).toMatch(/^\w{32}$/);
    // A command that comes sooner would wait only a few seconds for the host.
    await agent.relayed(1);
    return agent;
  }

  /** The sessions that the relay has, as perch ls gives them. */
  async sessions(): Promise<{ session: string; status: string; events: number }[]> {
    const lines = (await this.perch("ls", "--json")).split("\n").filter(Boolean);
    return lines.map((line) => JSON.parse(line));
  }

  async close(): Promise<void> {
    for (const running of this.running) await stop(running, "SIGKILL");
    // With no relay of ours, a command may have started the local one.
    if (!this.relay) await this.perch("relay", "stop");
    this.browserWire.close();
    this.hostWire.close();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

export async function stop({ child }: Running, signal?: NodeJS.Signals): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return;
  if (signal) child.kill(signal);
  else child.stdin.end();
  await once(child, "exit");
}

/** The first match in a command's output, once there is one. */
export async function printed(running: Running, pattern: RegExp): Promise<string> {
  await expect.poll(running.output, { intervals: [20] }).toMatch(pattern);
  return pattern.exec(running.output())?.[0] ?? "";
}

type Json = Record<string, unknown>;

/** The test's end of a puppet. */
export class Agent {
  session = "";
  /** The commands and the decisions that have reached the agent, in protojson. */
  readonly inputs: Json[] = [];
  readonly decisions: Json[] = [];
  /** Whether the relay has told the host that its owner is looking. */
  ownerLooking = false;
  private readonly waiting: (() => void)[] = [];

  constructor(
    private readonly world: World,
    readonly running: Running,
  ) {
    createInterface(running.child.stdout).on("line", (line) => {
      const { session, input, decision, done, ownerLooking } = JSON.parse(line);
      this.session ||= session ?? "";
      this.ownerLooking = ownerLooking ?? this.ownerLooking;
      if (input) this.inputs.push(input);
      if (decision) this.decisions.push(decision);
      if (done) this.waiting.shift()?.();
    });
  }

  get prompts(): string[] {
    return this.inputs.flatMap(({ prompt }) => (prompt ? [(prompt as { text: string }).text] : []));
  }

  /** Gives orders, which are listed in puppet/main.go. */
  async do(...orders: Json[]): Promise<void> {
    for (const order of orders) {
      await new Promise<void>((resolve) => {
        this.waiting.push(resolve);
        this.running.child.stdin.write(`${JSON.stringify(order)}\n`);
      });
    }
  }

  emit(...events: Json[]): Promise<void> {
    return this.do(...events.map((emit) => ({ emit })));
  }

  askToRun(command: string, more: Json = {}): Promise<void> {
    const call = { name: "Bash", kind: "KIND_COMMAND", subject: command, inputJson: JSON.stringify({ command }) };
    return this.do({ startTurn: true }, { request: { kind: "KIND_PERMISSION", call, ...more } });
  }

  async link(role = "approve", name = "Sam"): Promise<string> {
    return this.world.inBrowser(await this.world.perch("share", this.session, "--role", role, "--name", name));
  }

  /** Waits until the relay holds this many events. */
  async relayed(events: number): Promise<void> {
    const count = async () =>
      (await this.world.sessions()).find(({ session }) => session === this.session)?.events ?? 0;
    await expect.poll(count, { intervals: [50], timeout: 90_000 }).toBeGreaterThanOrEqual(events);
  }

  exit(): Promise<void> {
    return stop(this.running);
  }
}
