import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { setTimeout } from "node:timers/promises";

export async function listen(server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

/** A stretch of network that a test can break. */
export class Wire {
  port = 0;
  /** Bytes carried towards the client. */
  received = 0;
  /** Bytes a second that each connection carries towards the client. */
  rate = Number.POSITIVE_INFINITY;
  private up = true;
  private readonly sockets = new Set<Socket>();
  private readonly swallowed = new WeakSet<Socket>();
  private readonly server = createServer((client) => this.accept(client));
  private target = 0;

  async open(): Promise<this> {
    this.port = await listen(this.server);
    return this;
  }

  leadTo(port: number): this {
    this.target = port;
    return this;
  }

  /** Drops every connection and refuses new ones. */
  cut(): void {
    this.up = false;
    for (const socket of this.sockets) socket.destroy();
  }

  mend(): void {
    this.up = true;
  }

  /** The open connections carry nothing more, and are never closed. New ones work. */
  swallow(): void {
    for (const socket of this.sockets) this.swallowed.add(socket);
  }

  close(): void {
    this.cut();
    this.server.close();
  }

  private accept(client: Socket): void {
    if (!this.up) {
      client.destroy();
      return;
    }
    const server = connect(this.target, "127.0.0.1");
    let carried = Promise.resolve();
    for (const [from, to] of [
      [client, server],
      [server, client],
    ] as const) {
      this.sockets.add(from.setNoDelay());
      from.on("error", () => from.destroy());
      from.on("data", (data) => {
        if (this.swallowed.has(from)) return;
        if (from === server) this.received += data.length;
        if (from === client || this.rate === Number.POSITIVE_INFINITY) to.write(data);
        else carried = carried.then(() => setTimeout((1000 * data.length) / this.rate)).then(() => void to.write(data));
      });
      from.on("close", () => {
        this.sockets.delete(from);
        if (!this.swallowed.has(from)) to.end();
      });
    }
  }
}
