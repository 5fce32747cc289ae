// Both proto packages under one roof. Where they share a name, the relay's
// message is the envelope of the session's.

export { type Device as DeviceInfo, PushMessageSchema } from "../gen/perch/relay/v1/account_pb";
export {
  type Command as CommandEnvelope,
  CommandSchema as CommandEnvelopeSchema,
  type Cursor,
  type Draft as DraftEnvelope,
  type Event as EventEnvelope,
  Refusal_Action as Action,
  Refusal_Reason as Reason,
  RefusalSchema,
  type Reply as ReplyEnvelope,
  Role,
  type Sealed,
  SealedSchema,
  type Sender,
  SenderSchema,
  Suite,
} from "../gen/perch/relay/v1/envelope_pb";
export * from "../gen/perch/relay/v1/relay_pb";
export * from "../gen/perch/session/v1/command_pb";
export * from "../gen/perch/session/v1/daemon_pb";
export * from "../gen/perch/session/v1/event_pb";
export * from "../gen/perch/session/v1/request_pb";
export * from "../gen/perch/session/v1/state_pb";
export * from "../gen/perch/session/v1/tool_pb";
