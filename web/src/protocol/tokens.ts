import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { Action, type IssueTokenRequestSchema, RelayService, type Sender } from "./messages";
import { Refusal, type Relay } from "./relay";

export interface Token {
  text: string;
  sender: Sender | undefined;
  /** On the clock of performance.now, which setting the time does not move. */
  renewAt: number;
}

/** Keeps one credential's token fresh. Timed renewal and recovery from a refusal both go through get. */
export class Tokens {
  private current: Token | undefined;
  private flight: Promise<Token> | undefined;

  constructor(
    readonly relay: Relay,
    private readonly request: MessageInitShape<typeof IssueTokenRequestSchema>,
  ) {}

  async get(): Promise<Token> {
    if (this.current && performance.now() < this.current.renewAt) return this.current;
    this.flight ??= this.issue().finally(() => {
      this.flight = undefined;
    });
    return this.flight;
  }

  /** Forgets a token, unless a newer one has already replaced it. */
  discard(token: Token): void {
    if (this.current === token) this.current = undefined;
  }

  /** Makes a call that needs a token, and once more if the relay wants a new one. */
  async call<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    request: MessageInitShape<I>,
  ): Promise<MessageShape<O>> {
    const token = await this.get();
    try {
      return await this.relay.call(method, request, token.text);
    } catch (error) {
      if (Refusal.of(error).action !== Action.RENEW) throw error;
      this.discard(token);
      return this.relay.call(method, request, (await this.get()).text);
    }
  }

  private async issue(): Promise<Token> {
    const { token, ttlMs, sender } = await this.relay.call(RelayService.method.issueToken, this.request);
    const life = Number(ttlMs);
    this.current = { text: token, sender, renewAt: performance.now() + life - Math.min(5 * 60_000, life / 3) };
    return this.current;
  }
}
