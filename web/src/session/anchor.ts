/** How near the end still counts as at it. */
const slackPx = 24;

/**
 * Keeps a scroller's content still while rows come, go and change size, or keeps
 * it at the end. Browsers' own scroll anchoring is off: Safari has none, and the
 * others give up at the very top, which is where history arrives.
 */
export class Anchor {
  following = true;
  private scrollTop = 0;
  private row: { element: HTMLElement; top: number } | undefined;

  constructor(
    private readonly scroller: HTMLElement,
    private readonly rows: HTMLElement,
  ) {}

  get above(): number {
    return this.scroller.scrollTop;
  }

  get below(): number {
    const { scrollHeight, scrollTop, clientHeight } = this.scroller;
    return scrollHeight - scrollTop - clientHeight;
  }

  /** How far the noted row has moved, and not yet been made up for. */
  private get moved(): number {
    return this.row?.element.isConnected ? this.row.element.offsetTop - this.row.top : 0;
  }

  /** Notes where the reader is. Call it after a scroll, and before the rows change. */
  note(): void {
    const { scrollTop } = this.scroller;
    if (scrollTop < this.scrollTop && this.below > slackPx) this.following = false;
    this.scrollTop = scrollTop;
    const rows = this.rows.children as HTMLCollectionOf<HTMLElement>;
    const element = [...rows].find((row) => row.offsetTop + row.offsetHeight > scrollTop);
    // Something drawn before the rows, such as a banner, may already have moved them.
    this.row = element && { element, top: element.offsetTop - this.moved };
  }

  /** Puts the reader back there. */
  restore(): void {
    const { moved } = this;
    if (this.following) this.scroller.scrollTop = this.scroller.scrollHeight;
    // Setting the position stops a flick, so it is set only if it must be.
    else if (moved !== 0) this.scroller.scrollTop = this.scrollTop + moved;
    this.scrollTop = this.scroller.scrollTop;
    this.row = undefined;
    this.note();
  }

  get atEnd(): boolean {
    return this.below <= slackPx;
  }
}
