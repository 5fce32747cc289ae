// The limits that a viewer must know. The Go package internal/limits holds them all.
export const limits = {
  /** Bytes in one event or draft. */
  event: 256 << 10,
  /** Bytes in one command, attachments included. */
  command: 8 << 20,
  /** The same, less room for the envelope around it. */
  commandBody: (8 << 20) - 1024,
  /** Bytes, and commands, that may wait for a host. */
  inbox: 32 << 20,
  inboxCommands: 1000,
  /** Bytes in the name of a device or a link. */
  name: 200,
  rememberedIds: 2000,
  controlLapseMs: 10_000,
} as const;
