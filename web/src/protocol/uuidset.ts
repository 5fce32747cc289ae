/** The most recently added ids, in fixed memory. A Set keeps them in order of arrival, so it is also the ring. */
export class BoundedUUIDSet {
  private readonly ids = new Set<string>();

  constructor(private readonly capacity: number) {}

  add(id: string): void {
    this.ids.add(id);
    if (this.ids.size <= this.capacity) return;
    const [oldest = ""] = this.ids;
    this.ids.delete(oldest);
  }

  has(id: string): boolean {
    return this.ids.has(id);
  }
}
